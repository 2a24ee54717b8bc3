//! Credentials: a user's access token, and Alibaba Cloud signatures. As in Java, a request carries both if both are set.

pub(crate) mod access_key;
pub(crate) mod login;
