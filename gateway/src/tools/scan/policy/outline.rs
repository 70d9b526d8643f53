//! Edits a ready policy as text, which keeps its comments and anchors. It relies on the layout
//! that all of them have.

/// A key with the comments above it and the lines below it.
pub struct Block<'a> {
    pub key: &'a str,
    pub above: String,
    pub line: &'a str,
    pub below: String,
}

/// The keys that are indented by exactly `indent`.
pub fn blocks(yaml: &str, indent: usize) -> Vec<Block<'_>> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut pending = String::new();
    for line in yaml.split_inclusive('\n') {
        let content = line.trim_start();
        if content.is_empty() || content.starts_with('#') {
            pending.push_str(line);
        } else if let Some(last) = blocks.last_mut().filter(|_| line.len() - content.len() > indent)
        {
            last.below.extend([&std::mem::take(&mut pending), line]);
        } else {
            let key = content.split(':').next().unwrap_or_default();
            blocks.push(Block {
                key,
                above: std::mem::take(&mut pending),
                line,
                below: String::new(),
            });
        }
    }
    blocks
}

impl Block<'_> {
    pub fn text(&self) -> String {
        [&self.above, self.line, &self.below].concat()
    }

    /// A tool's entry, with more `rules` after its own.
    pub fn with_rules(&self, rules: &[String]) -> String {
        if rules.is_empty() {
            return self.text();
        }
        // An entry on one line holds only lists of aliases.
        let inline = self.line.split_once('{').map_or("", |(_, rest)| rest.trim_end());
        let lists = inline.trim_end_matches('}').split_inclusive(']');
        let mut body: String =
            lists.map(|list| format!("    {}\n", list.trim_start_matches([',', ' ']))).collect();
        body.push_str(&self.below);

        let (own, others): (Vec<_>, Vec<_>) =
            blocks(&body, 4).into_iter().partition(|list| list.key == "rules");
        let mut text = format!("{}  {}:\n    rules:\n", self.above, self.key);
        for list in own {
            let items = list.line.split_once('[').and_then(|(_, rest)| rest.rsplit_once(']'));
            for item in items.into_iter().flat_map(|(items, _)| split_aliases(items)) {
                text.push_str(&format!("      - {}\n", item.trim()));
            }
            text.push_str(&list.below);
        }
        text.push_str("      # Added by the scan:\n");
        text.extend(rules.iter().map(|rule| format!("      - {rule}\n")));
        text.extend(others.iter().map(Block::text));
        text
    }
}

/// A list on one line has a single item, or only aliases.
fn split_aliases(items: &str) -> impl Iterator<Item = &str> {
    let are_aliases = items.trim_start().starts_with('*');
    items.split(move |it| are_aliases && it == ',')
}
