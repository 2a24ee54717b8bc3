//! Tests that an edit of a list field keeps the comments of the items that remain.

use fastrand::Rng;
use tidegate_rules::{Change, Decoder};

use crate::fixture::decode_first_rule;

/// The text of a document with one list field. In `item`, `NAME` and `COUNT` stand for the values of each item.
struct ListTemplate {
    header: &'static str,
    item: &'static str,
    footer: &'static str,
}

const TEMPLATES: &[ListTemplate] = &[
    ListTemplate {
        header: "[{\"resource\": \"a\", \"paramIdx\": 0, \"count\": 1, \"paramFlowItemList\": [\n",
        item: "  // above-NAME\n  {\"object\": \"NAME\", /* inside-NAME */ \"count\": COUNT}, // beside-NAME\n",
        footer: "]}]",
    },
    ListTemplate {
        header: "[{resource: 'a', paramIdx: 0, count: 1, paramFlowItemList: [",
        item: "/* above-NAME */ {object: 'NAME', count: COUNT} /* beside-NAME */, ",
        footer: "]}]",
    },
    ListTemplate {
        header: "- resource: a\n  paramIdx: 0\n  paramFlowItemList:\n",
        item: "    # above-NAME\n    - object: NAME # inside-NAME\n      count: COUNT # beside-NAME\n",
        footer: "  count: 1\n",
    },
    ListTemplate {
        header: "- resource: a\n  paramIdx: 0\n  count: 1\n  paramFlowItemList:\n",
        item: "  - # above-NAME\n    # inside-NAME\n    object: NAME\n    count: COUNT # beside-NAME\n",
        footer: "",
    },
    ListTemplate {
        header: "- apiName: a\r\n  predicateItems:\r\n",
        item: "  # above-NAME\r\n  - {pattern: /NAME/COUNT} # beside-NAME\r\n",
        footer: "",
    },
    ListTemplate {
        header: "- apiName: a\n  predicateItems: [\n",
        item: "    {pattern: /NAME/COUNT}, # beside-NAME\n",
        footer: "    ]\n",
    },
    ListTemplate {
        header: "servicecomb:\n  matchGroup:\n    g: |\n      matches:\n",
        item: "        # above-NAME\n        - serviceName: NAME # inside-NAME\n          apiPath: {exact: /COUNT} # beside-NAME\n",
        footer: "other: 1\n",
    },
];

impl ListTemplate {
    fn render_item(&self, (name, count): &(String, u32)) -> String {
        self.item.replace("NAME", name).replace("COUNT", &count.to_string())
    }

    fn render_document(&self, items: &[(String, u32)]) -> String {
        let list: String = items.iter().map(|item| self.render_item(item)).collect();
        format!("{}{list}{}", self.header, self.footer)
    }
}

#[test]
fn adding_changing_moving_or_removing_one_item_keeps_the_comments_of_the_others() {
    for (seed, template) in (0..600).zip(TEMPLATES.iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let old_items: Vec<_> = (0..rng.usize(2..5)).map(|index| (format!("v{index}"), 5)).collect();
        let mut new_items = old_items.clone();
        let index = rng.usize(..old_items.len());
        match rng.u8(..4) {
            0 => new_items.insert(index + rng.usize(..2), ("new".to_owned(), 7)),
            1 => new_items[index].1 = 9,
            2 => new_items.rotate_left(1),
            _ => _ = new_items.remove(index),
        }
        let text = template.render_document(&old_items);
        let new = decode_first_rule(&template.render_document(&new_items));
        let change = Change::Replace { old: decode_first_rule(&text), new: new.clone() };
        let edited = Decoder::new()
            .edit(Some(text.as_bytes()), &change)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{change}\n{text}"));

        assert_eq!(decode_first_rule(&edited), new, "seed {seed}");
        for (name, _) in &old_items {
            let is_kept = new_items.iter().any(|(new_name, _)| new_name == name);
            for position in ["above", "inside", "beside"] {
                let comment = format!("{position}-{name}");
                let expected_count = if is_kept { text.matches(&comment).count() } else { 0 };
                assert_eq!(edited.matches(&comment).count(), expected_count, "seed {seed}: {comment}\n{edited}");
            }
        }
    }
}

#[test]
fn item_appended_after_a_line_comment_starts_on_a_new_line() {
    let text = "[{apiName: 'a', predicateItems: [{pattern: '/a'} // why\n]}]";
    let new = decode_first_rule("- {apiName: a, predicateItems: [{pattern: /a}, {pattern: /b}]}");
    let change = Change::Replace { old: decode_first_rule(text), new: new.clone() };
    let edited = Decoder::new().edit(Some(text.as_bytes()), &change).unwrap();
    assert!(edited.contains("{pattern: '/a'}, // why\n"), "{edited}");
    assert_eq!(decode_first_rule(&edited), new);
}
