//! Operates the dashboard's pages by clicking and typing. Controls are found by their AngularJS attributes.

use serde_json::Value;
use tidegate::rules::RuleType::{self, Authority, Degrade, Flow, GwApiGroup, GwFlow, ParamFlow, System};
use tidegate_testkit::{Browser, wait_until};

use crate::dashboard::scenario::Edit;
use crate::dashboard::stock::services::{APP, CallCounts, TIMEOUT};

const DIALOG: &str = "//div[contains(@class, 'ngdialog-content')]";
const IS_IDLE: &str =
    "!angular.element(document.querySelector('[ng-app]')).injector().get('$http').pendingRequests.length";

pub(super) struct DashboardPages {
    browser: Browser,
    tabs: [Value; 2],
    base_url: String,
    is_gateway: bool,
    is_on_resource_page: bool,
}

impl DashboardPages {
    pub(super) async fn start(port: u16, is_gateway: bool) -> Self {
        let browser = Browser::start().await;
        let tabs = browser.open_second_tab().await;
        Self { browser, tabs, base_url: format!("http://127.0.0.1:{port}"), is_gateway, is_on_resource_page: false }
    }

    /// Logs in, and waits until the three services have registered.
    pub(super) async fn log_in(&self) {
        self.load_page("login").await;
        for field in ["username", "password"] {
            self.browser.fill_element(&format!("//input[@ng-model = '{field}']"), "sentinel").await;
        }
        self.browser.click_element("//*[@ng-click = 'login()']").await;
        self.browser.wait_for_condition("location.hash.startsWith('#/dashboard')").await;
        wait_until("three services to register", TIMEOUT, async || {
            (self.fetch_data(&format!("app/{APP}/machines.json")).await.as_array()?.len() == 3).then_some(())
        })
        .await;
    }

    /// Whether the sidebar links to the gateway pages.
    pub(super) async fn has_gateway_pages(&self) -> bool {
        self.load_page("dashboard/home").await;
        self.browser.wait_for_condition(&format!("document.querySelector('a[href$=\"/metric/{APP}\"]')")).await;
        self.browser.evaluate_script("document.querySelector('a[href*=\"/gateway/flow/\"]') !== null").await == true
    }

    pub(super) async fn open_rule_page(&mut self, rule_type: RuleType, address: &str) {
        self.open_machine_page(get_rule_page_path(rule_type), address).await;
        self.is_on_resource_page = false;
    }

    pub(super) async fn open_resource_page(&mut self, address: &str) {
        self.open_machine_page(if self.is_gateway { "gateway/identity" } else { "identity" }, address).await;
        self.is_on_resource_page = true;
    }

    pub(super) async fn view_rules_in_other_tab(&self, rule_type: RuleType, address: &str) {
        self.browser.switch_to_tab(&self.tabs[1]).await;
        self.open_machine_page(get_rule_page_path(rule_type), address).await;
        self.browser.switch_to_tab(&self.tabs[0]).await;
    }

    /// Makes `edit` on the open page, and returns the alerts that the page showed.
    pub(super) async fn submit_edit(&self, rule_type: RuleType, edit: &Edit) -> String {
        self.browser.wait_for_condition("!document.querySelector('.ngdialog')").await;
        self.browser.evaluate_script("(window.alerts = [], window.alert = text => alerts.push(text), null)").await;
        match edit {
            Edit::Add(fields) => {
                self.browser.click_element(&self.format_add_button_xpath(rule_type)).await;
                self.fill_form(fields).await;
            }
            Edit::Change(index, fields) => {
                self.click_row_button("edit", *index).await;
                self.fill_form(fields).await;
            }
            Edit::Delete(index) => self.click_row_button("delete", *index).await,
        }
        let is_submit_button = "@ng-click = 'saveRule()' or @ng-click = 'saveApi()' or @ng-click = 'confirm()'";
        self.browser.click_element(&format!("{DIALOG}//button[{is_submit_button}]")).await;
        self.browser.wait_for_condition(IS_IDLE).await;
        self.browser.evaluate_script("alerts.join()").await.as_str().unwrap().to_owned()
    }

    /// Sums the points of the chart of `resource`, from the Unix time `start_millis` on.
    pub(super) async fn sum_chart_points(&self, resource: &str, start_millis: u64) -> CallCounts {
        let query = format!("app={APP}&identity={resource}&startTime={start_millis}");
        let points = self.fetch_data(&format!("metric/queryByAppAndResource.json?{query}")).await;
        let sum_field = |name| points.as_array().unwrap().iter().map(|point| point[name].as_u64().unwrap()).sum();
        CallCounts { admitted: sum_field("passQps"), blocked: sum_field("blockQps") }
    }

    /// Waits until the monitoring page, in the other tab, draws a chart of `resource`.
    pub(super) async fn wait_for_chart(&self, resource: &str) {
        self.browser.switch_to_tab(&self.tabs[1]).await;
        self.load_page(&format!("dashboard/metric/{APP}")).await;
        let charts = "[...document.querySelectorAll('[ng-repeat=\"metric in metrics\"]')]";
        let is_drawn = format!(
            "chart.querySelector('.brand')?.innerText.trim() === '{resource}' && chart.querySelector('canvas')"
        );
        self.browser.wait_for_condition(&format!("{charts}.some(chart => {is_drawn})")).await;
        self.browser.open_url("about:blank").await;
        self.browser.switch_to_tab(&self.tabs[0]).await;
    }

    async fn load_page(&self, route: &str) {
        // A URL that differs only in its fragment would not reload the page.
        self.browser.open_url("about:blank").await;
        self.browser.open_url(&format!("{}/#/{route}", self.base_url)).await;
    }

    async fn open_machine_page(&self, path: &str, address: &str) {
        self.load_page(&format!("dashboard/{path}/{APP}")).await;
        // The page first selects an arbitrary machine.
        let selection = "document.querySelector('.selectize-input [data-value]')";
        self.browser.wait_for_condition(&format!("{selection} && {IS_IDLE}")).await;
        if self.browser.evaluate_script(&format!("{selection}.dataset.value")).await != address {
            self.browser.click_element("//div[contains(@class, 'selectize-input ')]").await;
            self.browser.click_element(&format!("//div[@data-selectable][@data-value = '{address}']")).await;
        }
        let model = "angular.element(document.querySelector('.selectize-control')).scope().macInputModel";
        self.browser.wait_for_condition(&format!("{model} === '{address}' && {IS_IDLE}")).await;
    }

    fn format_add_button_xpath(&self, rule_type: RuleType) -> String {
        if !self.is_on_resource_page {
            return "//button[@ng-click = 'addNewRule()' or @ng-click = 'addNewApi()']".to_owned();
        }
        let handler = match rule_type {
            Degrade => "addNewDegradeRule",
            ParamFlow => "addNewParamFlowRule",
            Authority => "addNewAuthorityRule",
            GwFlow => "addNewGatewayFlowRule",
            _ => "addNewFlowRule",
        };
        format!("//tr[td[1]/span[normalize-space() = '{rule_type}']]//button[starts-with(@ng-click, '{handler}')]")
    }

    async fn click_row_button(&self, action: &str, index: usize) {
        self.browser.click_element(&format!("(//tr//button[starts-with(@ng-click, '{action}')])[{}]", index + 1)).await;
    }

    async fn fill_form(&self, fields: &Value) {
        self.browser.wait_for_condition("document.querySelector('.ngdialog-content input')").await;
        // The selected grade determines which inputs exist.
        if fields["qps"].is_number() {
            self.select_option("grade", &3.into()).await;
        } else if fields["grade"].is_number() {
            self.select_option("grade", &fields["grade"]).await;
        }
        for (name, value) in fields.as_object().unwrap() {
            match (name.as_str(), value) {
                ("grade", _) => {}
                ("resource", _) if self.is_on_resource_page => {}
                ("strategy", _) => self.select_option(name, value).await,
                (_, Value::Bool(_)) => self.browser.click_element(&format_input_xpath(name)).await,
                (_, Value::Array(predicates)) => self.fill_predicates(predicates).await,
                (_, Value::String(text)) => self.browser.fill_element(&format_input_xpath(name), text).await,
                _ => self.browser.fill_element(&format_input_xpath(name), &value.to_string()).await,
            }
        }
    }

    /// Clicks a radio button. That has no effect if the form has disabled it.
    async fn select_option(&self, name: &str, value: &Value) {
        self.browser.click_element(&format!("{}[@value = '{value}']", format_input_xpath(name))).await;
    }

    /// Overwrites the patterns of an API group, whose form must have one row for each.
    async fn fill_predicates(&self, predicates: &[Value]) {
        for (index, predicate) in predicates.iter().enumerate() {
            let xpath = format!("({DIALOG}//input[@ng-model = 'predicateItem.pattern'])[{}]", index + 1);
            self.browser.fill_element(&xpath, predicate["pattern"].as_str().unwrap()).await;
        }
    }

    /// Calls the dashboard's API with the page's session, and returns the `data` of the response.
    async fn fetch_data(&self, path: &str) -> Value {
        self.browser.evaluate_script(&format!("fetch('/{path}').then(response => response.json())")).await["data"]
            .take()
    }
}

fn format_input_xpath(name: &str) -> String {
    let models =
        ["currentRule", "currentRule.rule", "currentApi"].map(|object| format!("@ng-model = '{object}.{name}'"));
    format!("{DIALOG}//input[{}]", models.join(" or "))
}

fn get_rule_page_path(rule_type: RuleType) -> &'static str {
    match rule_type {
        Flow => "flow",
        Degrade => "degrade",
        ParamFlow => "paramFlow",
        System => "system",
        Authority => "authority",
        GwFlow => "gateway/flow",
        GwApiGroup => "gateway/api",
        other => panic!("the dashboard has no page for {other} rules"),
    }
}
