//! What the parameters show.

use super::{Findings, Source};
use crate::Category;
use crate::facts::Facts;
use crate::lexicon::Is;

impl Findings<'_> {
    pub(super) fn weigh_schema(&mut self) {
        let Facts { schema, description, name, .. } = self.facts;
        let plainly_looks = self.name_looks() && !name.unsure && self.description_looks();
        // In `get_events` an action is what to filter by.
        let filters = plainly_looks && schema.actions.iter().all(|(_, verb)| !verb.looks());
        let actions =
            schema.actions.iter().filter(|(_, verb)| !filters && !verb.is(Is::MostlyNoun));
        if let Some((parameter, verb)) = actions.max_by_key(|(_, verb)| verb.change())
            && verb.change().is_some()
        {
            self.add_verb(Source::Schema, &format!("\"{parameter}\" can be"), *verb);
        }
        if schema.only_looks() {
            self.add(Category::Read, Source::Schema, "each of its actions only looks");
        }
        if let Some(parameter) = schema.open_action.filter(|_| !plainly_looks) {
            self.add(Category::Write, Source::Schema, format!("\"{parameter}\" can name a change"));
        }
        if let Some(parameter) = schema
            .command
            .filter(|_| !plainly_looks || name.verb.is_some_and(|verb| verb.is(Is::Watch)))
        {
            self.add(
                Category::Execute,
                Source::Schema,
                format!("\"{parameter}\" takes a command or code"),
            );
        }
        let only_inspects = name.verb.is_some_and(|verb| {
            ["explain", "validate", "analyze", "read", "select"].contains(&verb.base)
        });
        let only_selects =
            description.read_only || description.opening.iter().any(|word| word.base == "select");
        if let Some(parameter) = schema.query.filter(|_| !only_inspects && !only_selects) {
            self.add(
                Category::Execute,
                Source::Schema,
                format!("\"{parameter}\" takes any statement"),
            );
        }
        if let Some(parameter) = schema.parameter(Is::ChangeParameter) {
            self.add(
                Category::Write,
                Source::Schema,
                format!("\"{parameter}\" is a parameter of tools that change something"),
            );
        }
        if schema.cut_short && !plainly_looks {
            self.add(Category::Write, Source::Doubt, "its schema is too large to read in full");
        }
        if let Some(verb) = schema.switch {
            self.add(
                Category::Write,
                Source::Schema,
                format!("a switch tells it to \"{}\"", verb.base),
            );
        }
        if schema.writes_file {
            self.add(Category::Write, Source::Schema, "a parameter names a file for it to write");
        }
    }
}
