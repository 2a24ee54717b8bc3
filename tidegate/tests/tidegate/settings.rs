//! Settings in the formats that Spring services use.

use tidegate::rules::{Decoder, Format, RuleType};
use tidegate::{Builder, Settings};

use crate::fixture::{get_data_path, load_settings, parse_settings};

fn load_addresses(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Vec<String> {
    let settings = load_settings(files, variables).unwrap_or_else(|error| panic!("{error}\n{}", files[0].1));
    settings.bindings().iter().map(|binding| binding.address()).collect()
}

#[test]
fn java_settings_work_unmodified() {
    let settings = Settings::from_file(get_data_path("application.yaml")).unwrap();
    let [binding] = settings.bindings() else { panic!("{settings:?}") };
    assert_eq!(
        (binding.name(), &*binding.address()),
        ("flow-rule", "nacos://127.0.0.1:8848/SENTINEL_GROUP/user-service-flow-rules")
    );
    assert_eq!(binding.decoder(), Decoder::new().rule_type(RuleType::Flow).format(Format::Json));
}

#[test]
fn all_key_spellings_produce_same_binding() {
    for (name, text) in [
        ("a.yaml", "datasource: {ds: {nacos: {server-addr: 'a:1,b', data-id: 010, rule-type: param-flow}}}"),
        (
            "a.yml",
            "\u{feff}spring.cloud:\r\n  sentinel.datasource.ds:\r\n    nacos.serverAddr: [a:1, 'http://b:8848/']\r\n    NACOS: {data_id: '010', ruleType: PARAM_FLOW, username: }\r\n",
        ),
        (
            "a.yml",
            "_base: &base {server-addr: 'a:1, b'}\ndatasource:\n  ds:\n    nacos: {<<: *base, data-id: '010 ', rule-type: paramFlow}",
        ),
        (
            "a.properties",
            "\u{feff}# 备注\r\nspring.cloud.sentinel.datasource.ds.nacos.server-addr = a:1,\\\r\n  b\r\nspring.cloud.sentinel.datasource.ds.nacos.dataId:010 \r\nspring.cloud.sentinel.datasource.ds.nacos.rule-type=param-flow",
        ),
        (
            "a.properties",
            "datasource.ds.nacos.server-addr[0]=a\\:1\ndatasource.ds.nacos.server-addr[1]=b\ndatasource.ds.nacos.data-id=\\u003010\ndatasource.ds.nacos.rule-type=param-flow",
        ),
    ] {
        let binding =
            load_settings(&[(name, text)], &[]).unwrap_or_else(|error| panic!("{error}")).bindings()[0].clone();
        assert_eq!(
            (&*binding.address(), binding.decoder().expected_type()),
            ("nacos://a:1,b:8848/DEFAULT_GROUP/010", Some(RuleType::ParamFlow)),
            "{text}"
        );
    }
}

#[test]
fn application_keys_and_java_only_keys_are_ignored() {
    let text = "server: {port: '${PORT}'}\napp: {id: 7}\nenabled: false\nfilter: {keywords: [{a: 1}]}\ndatasource: {url: 'jdbc:x', pool: {size: 3}}
spring:
  application.name: shop
  datasource: {url: 'jdbc:y'}
  data.redis.sentinel: {master: m}
  cloud:
    nacos.discovery.server-addr: elsewhere
    sentinel:
      eager: true
      log: {dir: logs}
      filter: {order: 1}
      scg.fallback.mode: response
      datasource.ds.nacos: {data-id: '${spring.application.name}-flow', converter-class: , endpoint: x}";
    assert_eq!(load_addresses(&[("application.yml", text)], &[]), ["nacos://x:8080/DEFAULT_GROUP/shop-flow"]);
    assert_eq!(load_settings(&[("application.yml", text)], &[]).unwrap().app(), "shop");
}

#[test]
fn maven_tokens_jvm_properties_and_foreign_encodings_are_tolerated() {
    let file_key = "spring.cloud.sentinel.datasource.a.file.file";
    let yaml = format!("spring.application.name: @project.artifactId@\ndatasource.cache.redis.host: h\n{file_key}: file:${{java.io.tmpdir}}/a%20b
---\nspring.config.activate.on-cloud-platform: kubernetes\n{file_key}: /k");
    let expected = std::env::temp_dir().join("a b").display().to_string();
    assert_eq!(load_addresses(&[("a.yml", &yaml)], &[]), [expected]);
    assert_eq!(load_addresses(&[("a.yml", &yaml)], &[("KUBERNETES_SERVICE_HOST", "h")]), ["/k"]);

    let file = tempfile::Builder::new().suffix(".properties").tempfile().unwrap();
    for (value, expected) in [(&b"/r"[..], Ok("/r".to_owned())), (b"/\xe9", Err(Some(3)))] {
        std::fs::write(&file, [b"# caf\xe9\nsmile=\\ud83d\\ude00\n", file_key.as_bytes(), b"=", value].concat())
            .unwrap();
        assert_eq!(
            Settings::from_file(&file).map(|settings| settings.bindings()[0].address()).map_err(|error| error.line),
            expected
        );
    }
}

#[test]
fn placeholders_resolve_from_environment_then_file_then_default() {
    let files = [(
        "a.yaml",
        "my.nacos-host: file\ndatasource.ds.nacos:\n  server-addr: ${my.nacos-host}:${PORT:${OTHER:1}}\n  data-id: d\n  namespace: ${NS:}",
    )];
    assert_eq!(load_addresses(&files, &[]), ["nacos://file:1/DEFAULT_GROUP/d"]);
    let variables = [
        ("MY_NACOS_HOST", "env"),
        ("OTHER", "2"),
        ("NS", "n"),
        ("SPRING_CLOUD_SENTINEL_DATASOURCE_DS_NACOS_GROUPID", "G"),
    ];
    assert_eq!(load_addresses(&files, &variables), ["nacos://env:2/G/d?namespace=n"]);
}

#[test]
fn active_profiles_override_base_settings() {
    let main_file =
        "spring.profiles: {active: '${STAGE:dev}', group.live: 'prod,eu'}\ndatasource.ds.nacos.data-id: base
---\nspring.config.activate.on-profile: dev\ndatasource.ds.nacos.data-id: dev
---\nspring.config.activate.on-profile: 'prod & !(us | asia)'\ndatasource.ds.nacos.data-id: prod
---\nspring.profiles: old, older\ndatasource.ds.nacos.data-id: old";
    let profile_file = "datasource.ds.nacos.data-id=file\n#---\nspring.config.activate.on-profile=never\ndatasource.ds.nacos.data-id=never";
    for (variable, value, expected) in [
        ("", "", "dev"),
        ("STAGE", "live", "prod"),
        ("STAGE", "prod,us", "base"),
        ("STAGE", "older", "old"),
        ("SPRING_PROFILES_ACTIVE", "dev, test", "file"),
    ] {
        let addresses = load_addresses(
            &[("application.yml", main_file), ("application-test.properties", profile_file)],
            &[(variable, value)],
        );
        assert_eq!(addresses[0].rsplit('/').next(), Some(expected), "{value}");
    }
}

#[test]
fn bootstrap_and_application_files_are_one_configuration_whichever_is_named() {
    let mut files = [
        ("application.yml", "datasource.ds.nacos: {data-id: '${spring.application.name}', namespace: overridden}"),
        ("bootstrap.yml", "spring: {application.name: shop, profiles.active: dev}\ndatasource.ds.nacos.group-id: a"),
        ("application.properties", "datasource.ds.nacos.namespace=properties\ndatasource.ds.nacos.group-id=c"),
        ("bootstrap-dev.yml", "datasource.ds.nacos: {group-id: b, server-addr: '${host}:1'}"),
        ("application-dev.yml", "host: dev"),
    ];
    for index in 0..3 {
        files.swap(0, index);
        assert_eq!(load_addresses(&files, &[]), ["nacos://dev:1/c/shop?namespace=properties"]);
        assert_eq!(load_settings(&files, &[]).unwrap().app(), "shop");
    }
    assert_eq!(load_addresses(&[("tidegate.yaml", "app: a"), files[1]], &[]), [""; 0]);
}

#[test]
fn imports_override_their_document_in_order_and_have_profiles() {
    let main_file = "name: second\ndatasource.ds.nacos: {data-id: main, group-id: main, namespace: main}
spring.config.import: [file:first.yml, 'classpath:/${name}.properties', optional:absent.yml]
---\ndatasource.ds.nacos.namespace: later";
    let files = [
        ("application.yml", main_file),
        (
            "first.yml",
            "spring: {profiles.active: dev, config.import: application.yml}\ndatasource.ds.nacos.data-id: first",
        ),
        ("first-dev.yml", "datasource.ds.nacos: {group-id: dev, namespace: dev}"),
        ("second.properties", "datasource.ds.nacos.data-id=second"),
    ];
    assert_eq!(load_addresses(&files, &[]), ["nacos://127.0.0.1:8848/dev/second?namespace=later"]);
    assert_eq!(load_settings(&files, &[]).unwrap().warnings(), []);
}

#[test]
fn other_keys_and_addresses_are_warnings_and_never_stop_the_start() {
    assert_eq!(parse_settings("server.port: 8080\ndatasource.a.file.file: x").unwrap().warnings(), []);
    for (text, expected_text) in [
        ("spring.cloud.sentinel.heartbeat.client-ip: x", "is not a setting, and is ignored"),
        ("transport.dashboard: https://u:hunter2@h", "no TLS"),
        ("transport.client-ip: localhost", "the key is ignored"),
        ("transport.client-ip: ${spring.cloud.client.ip-address}", "the key is ignored"),
        ("spring.config.import: 'optional:configserver:http://u:hunter2@h'", "`configserver:` location"),
    ] {
        let settings = parse_settings(text).unwrap();
        let [warning] = settings.warnings() else { panic!("{text}: {:?}", settings.warnings()) };
        assert!(warning.message.contains(expected_text) && !warning.message.contains("hunter2"), "{warning}");
    }
}

#[test]
fn relative_paths_resolve_against_settings_directory() {
    let text = "datasource:\n  a.file.file: 'classpath: /conf/r.json'\n  b.file.file: conf/r.json\n  c.file.file: file:///etc/r.json";
    let addresses = load_addresses(&[("a.yaml", text)], &[]);
    assert_eq!(addresses[0], addresses[1]);
    assert!(addresses[0].starts_with(std::env::temp_dir().to_str().unwrap()), "{addresses:?}");
    assert_eq!(addresses[2], "/etc/r.json");
}

#[test]
fn invalid_setting_is_reported_with_line_number() {
    for (text, expected_text) in [
        (
            "datasource.a.nacos:\n  data-idd: x",
            "`datasource.a.nacos.data-idd` is not a setting; did you mean `data-id`?",
        ),
        ("datasource.a.nacos.data-id: x\ndatasource.a.nacos.group: G", "did you mean `datasource.a.nacos.group-id`?"),
        ("\ndatasorce.a.file.file: x", "did you mean `datasource`?"),
        ("\nstatedirr: x", "did you mean `state-dir`?"),
        ("\nspring.cloud.sentinel.flow.cold-facter: 3", "did you mean `flow.cold-factor`?"),
        ("\nflow.nonsense: 3", "`flow.nonsense` is not a setting"),
        ("\nspring.cloud.sentinel.datasource.a.nacos: {data-id: x, password:hunter2}", "is not a setting"),
        ("\nspring.config.import: absent.yml", "absent.yml, which does not exist"),
        ("\nspring.config.import: 'configserver:http://u:hunter2@h'", "`configserver:` location"),
        ("\nspring.cloud.sentinal.datasource.a.file.file: x", "is not under `spring.cloud.sentinel`"),
        ("\nspring.sentinel.datasource.a.file.file: x", "indentation"),
        ("\nspring.cloud.datasource.a.file.file: x", "indentation"),
        ("\nspring.datasource.a.nacos.data-id: x", "indentation"),
        ("\nspring.cloud.sentinel.transport.datasource.a.file.file: x", "is not a setting"),
        ("\ndatasource.a.nacos: {data-id: x, password:hunter2}", "nacos.password…` is not a setting"),
        ("\ndatasource.a.nacos: {data-id: x, username: u, password: a,hunter2}", "put it in quotes"),
        ("\ndatasource.a.file.file: @rules.file@", "Maven"),
        ("\ntransport.allow: 10.0.0/8", "ranges"),
        ("\ndatasource.a.nacso.data-id: x", "did you mean `nacos`?"),
        ("\ndatasource.a: {file.file: x, nacos.data-id: y}", "exactly one"),
        ("\ndatasource.a.file: rules.json", "exactly one"),
        ("datasource:\n  file:\n    rules.json", "`datasource.file`"),
        ("\ndatasource.a.nacos.group-id: G", "`datasource.a.nacos.data-id` is missing"),
        ("datasource.a.file.file: x\ndatasource.a.file.data-type: custom", "Java converter"),
        ("datasource.a.file.file: x\ndatasource.a.file.rule-type: flows", "not a rule type"),
        ("datasource.a.file.file: x\ndatasource.a.file.charset: GBK", "UTF-8"),
        ("datasource.a.file.file: x\ndatasource.a.file.poll-interval: 5", "such as 500ms or 5s"),
        ("datasource.a.file.file: x\ndatasource.a.file.file: y", "given twice"),
        ("\ndatasource.a.file.file: ${NOPE}", "`${NOPE}`, which is not set"),
        ("a: ${a}\napp: ${a}", "cycle"),
        ("\nenabled: maybe", "neither true nor false"),
        ("\ndatasource.a.nacos: {data-id: x, username: u}", "password` is missing"),
        ("\ndatasource.a.nacos: {data-id: x, server-addr: 'u:hunter2@h'}", "without credentials"),
        ("\ndatasource.a.etcd: {rule-key: x, endpoints: 'http://u:hunter2@h'}", "without credentials"),
        ("\ndatasource.a.nacos: {data-id: x, pasword: hunter2}", "did you mean"),
        ("a: 1\nb: c: d", "not valid YAML"),
    ] {
        let error = parse_settings(text).expect_err(text);
        assert_eq!(error.line, Some(2), "{text}: {error}");
        assert!(error.message.contains(expected_text), "{text}: {error}");
        assert!(!error.message.contains("hunter2"), "{text}: {error}");
    }
}

#[tokio::test]
async fn engine_settings_and_enabled_flag_take_effect() {
    let rules_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&rules_file, r#"[{"resource": "a", "count": 100, "controlBehavior": 1}]"#).unwrap();
    for (enabled, expected_pass_count) in [("on", 20), ("false", 99)] {
        let text = format!(
            "spring.cloud.sentinel: {{enabled: {enabled}, flow.cold-factor: '5', datasource.a.file.file: '{}'}}",
            rules_file.path().display()
        );
        let clock = tidegate::engine::ManualClock::new();
        let gate =
            Builder::from(parse_settings(&text).unwrap()).engine(|engine| engine.clock(&clock)).start().await.unwrap();
        assert_eq!((0..99).filter(|_| gate.call("a").try_enter().is_ok()).count(), expected_pass_count);
    }
    assert!(parse_settings("flow.window-buckets: 7").unwrap_err().message.contains("divides 1000"));
}

#[test]
fn binding_address_equals_source_url() {
    let parse_url = |url| Settings::default().source("a", url);
    for url in ["nacos://a:1,b:2/G/d.yaml?namespace=n", "etcd://a:1//rules/flow", "etcd://a:1/key", "/etc/rules.json"] {
        assert_eq!(parse_url(url).unwrap().address(), url);
    }
    assert_eq!(parse_url("nacos://a:1/G/d.yaml?namespace=n").unwrap().decoder(), Decoder::new().format(Format::Yaml));
    for (url, expected_text) in [
        ("nacos://a/d", "GROUP/DATA-ID"),
        ("nacos:///G/d", "server-addr is empty"),
        ("nacos://a//d", "group-id is empty"),
        ("nacos://a/G/d?namespce=n", "did you mean"),
        ("nacos://a/G/a b", "data-id"),
        ("etcd://u:hunter2@a/k", "credentials"),
        ("http://a/b", "not a kind"),
    ] {
        let message = parse_url(url).unwrap_err().to_string();
        assert!(message.contains(expected_text) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn spring_keys_for_consul_zookeeper_redis_and_apollo_are_parsed_and_validated() {
    let text = "
app.id: shop
apollo.meta: http://meta:8080
spring.cloud.sentinel.datasource:
  a.apollo: {namespaceName: application, flowRulesKey: flowRules, defaultFlowRuleValue: '[]'}
  c.consul: {host: consul, ruleKey: rules/flow, waitTimeoutInSecond: 1}
  r.redis: {nodes: ['s1:26379', s2], masterId: main, ruleKey: flow, channel: news, database: 0, password: ''}
  z.zk: {serverAddr: 'zk:2181', groupId: sentinel, dataId: /flow}";
    let expected = [
        "apollo://meta:8080/shop/application/flowRules",
        "consul://consul:8500/rules/flow",
        "redis://s1:26379,s2:26379/flow?master-id=main",
        "zk://zk:2181/sentinel/flow",
    ];
    assert_eq!(load_addresses(&[("application.yml", text)], &[]), expected);

    for (source, expected_text) in [
        ("redis: {rule-key: a, username: app}", "though `username` is set"),
        ("consul: {rule-key: a, tls.ca-file: tidegate.yaml}", "contains no certificate"),
        ("etcd: {rule-key: a, endpoints: 'http://a:1', tls.enabled: true}", "an address is http"),
    ] {
        let error = parse_settings(&format!("datasource.a:\n  {source}")).unwrap_err().to_string();
        assert!(error.contains(expected_text), "{error}");
    }
}
