//! The unmodified Sentinel Dashboard in a browser, with two Tidegate instances and a Java service on one Nacos.

mod browser_test;
mod pages;
mod recorder;
mod services;
