//! Tests the spellings, layouts and formats that decode to the same rules.

use tidegate_rules::{Decoder, FlowRule, Format, ParamFlowRule, Rule, RuleType};

use crate::fixture::{decode_rules, get_input_directory};

#[test]
fn sample_documents_have_expected_results() {
    let input_directory = get_input_directory();
    let decode_file =
        |decoder: Decoder, file_name| decoder.decode(&std::fs::read(input_directory.join(file_name)).unwrap());
    let table = std::fs::read_to_string(input_directory.join("cases.tsv")).unwrap();
    let mut case_count = 0;
    for line in table.lines().skip(1) {
        let columns: Vec<_> = line.split('\t').collect();
        let [file_name, rule_type, expected_result, rule_count, equivalent_file, expected_text, _] = columns[..] else {
            panic!("expected 7 columns in {line:?}")
        };
        let typed_decoder = Decoder::new().rule_type(rule_type.parse::<RuleType>().unwrap());
        match decode_file(typed_decoder.format(Format::from_file_name(file_name)), file_name) {
            Ok(decoded) => {
                assert_eq!(expected_result, "accept", "{file_name}");
                assert_eq!(decoded.rules.len().to_string(), rule_count, "{file_name}");
                if equivalent_file != "-" {
                    assert_eq!(
                        decoded.rules,
                        decode_file(typed_decoder, equivalent_file).unwrap().rules,
                        "{file_name}"
                    );
                }
                let inferred = decode_file(Decoder::new(), file_name).unwrap();
                assert_eq!(inferred.rules, decoded.rules, "{file_name} without type and format");
            }
            Err(error) => {
                assert_eq!(expected_result, "reject", "{file_name}: {error}");
                if expected_text != "-" {
                    let message = error.to_string().to_lowercase();
                    assert!(message.contains(&expected_text.to_lowercase()), "{file_name}: {error}");
                }
            }
        }
        case_count += 1;
    }
    assert_eq!(case_count, 51);
}

#[test]
fn equivalent_documents_decode_to_same_rule() {
    let expected = decode_rules(r#"[{"resource": "010", "count": 5, "controlBehavior": 2}]"#);
    for text in [
        r#"{"resource": "010", "count": 5e0, "controlBehavior": 2.0}"#,
        r#"{"$schema": "bundle.schema.json", "FLOW": [{"resource": "010", "count": " 5 ", "controlBehavior": "rate_limiter"}]}"#,
        r#"{"success": true, "code": 0, "msg": "success", "data": [{"resource": "010", "count": 5, "controlBehavior": 2}]}"#,
        r#"[{"resource": "010", "count": 5, "controlBehavior": 2, "limitApp": " ", "refResource": "", "_count": 9}]"#,
        "// note\r[{\"resource\": \"010\", \"count\": 5,\r\"controlBehavior\": 2}]\r",
        "resource: 010\ncount: 5\ncontrol-behavior: 2\n",
        "\u{feff}---\r\n# note\r\nflow:\r\n- resource: 010\r\n  count: 5\r\n  controlBehavior: 2\r\n---\r\n",
        "_base: &base {count: 9, controlBehavior: 2}\nrules:\n  - <<: *base\n    resource: '010'\n    count: 5\n",
        r#"<Rules><FlowRule resource="010" count="5"><controlBehavior> 2 </controlBehavior><refResource/></FlowRule></Rules>"#,
        "\u{feff}<FlowRule><resource><![CDATA[010]]></resource><count>5</count><controlBehavior>2</controlBehavior></FlowRule>",
    ] {
        assert_eq!(decode_rules(text), expected, "{text}");
    }
}

#[test]
fn xml_wrapper_elements_decode_as_lists() {
    let json = r#"{"resource": "a", "paramIdx": 0, "count": 1,
        "paramFlowItemList": [{"object": "7", "classType": "int", "count": 2}, {"object": "x", "count": 3}]}"#;
    let xml = "<Rules><ParamFlowRule><resource>a</resource><paramIdx>0</paramIdx><count>1</count><paramFlowItemList>
        <item><object>7</object><classType>int</classType><count>2</count></item><item><object>x</object><count>3</count></item>
        </paramFlowItemList></ParamFlowRule></Rules>";
    assert_eq!(decode_rules(xml), decode_rules(json));
    assert!(decode_rules("<Rules/>").is_empty());
}

#[test]
fn rule_type_is_inferred_from_fields() {
    for (text, rule_type) in [
        (r#"{"resource": "a", "count": 1}"#, RuleType::Flow),
        (r#"{"resource": "a", "count": 1, "limitApp": "b", "strategy": 0}"#, RuleType::Flow),
        (r#"{"resource": "a", "limitApp": "b", "strategy": 0}"#, RuleType::Authority),
        (r#"{"resource": "a", "count": 1, "time_window": 1}"#, RuleType::Degrade),
        (r#"{"resource": "a", "count": 1, "paramIdx": -1}"#, RuleType::ParamFlow),
        (r#"{"resource": "a", "count": 1, "burst": 2}"#, RuleType::GwFlow),
        (r#"{"qps": 1}"#, RuleType::System),
    ] {
        assert_eq!(decode_rules(text).types(), [rule_type], "{text}");
    }
}

#[test]
fn cluster_fallback_defaults_differ_by_type() {
    let cluster_fields = r#""resource": "a", "count": 1, "clusterMode": true, "clusterConfig": {"flowId": "7"}"#;
    let rule_set = decode_rules(&format!(
        r#"{{"flow": [{{{cluster_fields}}}], "param-flow": [{{"paramIdx": 0, {cluster_fields}}}]}}"#
    ));
    let fallbacks = rule_set.iter().map(|rule| match &**rule {
        Rule::Flow(FlowRule { cluster_config, .. }) | Rule::ParamFlow(ParamFlowRule { cluster_config, .. }) => {
            cluster_config.as_ref().unwrap().fallback_to_local_when_fail
        }
        other => panic!("{other}"),
    });
    assert_eq!(fallbacks.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn diff_pairs_rules_by_key_and_counts_duplicates() {
    let old = decode_rules(
        r#"[{"resource": "a", "count": 1}, {"resource": "b", "count": 1}, {"resource": "b", "count": 1}]"#,
    );
    let new = decode_rules(
        r#"[{"resource": "b", "count": 1}, {"resource": "c", "count": 2, "grade": 0}, {"resource": "a", "count": 1.5}]"#,
    );
    let lines: Vec<_> = old.diff(&new).iter().map(ToString::to_string).collect();
    assert_eq!(lines, [r#"+ flow "c": count 2, grade 0"#, r#"~ flow "a": count 1 -> 1.5"#, r#"- flow "b": count 1"#]);
}
