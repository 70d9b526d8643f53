//! Whether a tool runs what it is given: a command, code, keys in a terminal, a statement that
//! may write, or other tools.

mod parameters;
mod words;

use parameters::{Parameter, Parameters};
use serde_json::Value;
use words::*;
pub(crate) use words::{Words, is};

use crate::facts::Facts;
use crate::lexicon::Word;
use crate::{Assessment, Category, Siblings, classify};

/// A step on the way to an argument.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Key(String),
    /// Each element of a list.
    Each,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Running {
    /// Every call runs something of the caller's choice.
    pub always: bool,
    /// Otherwise, the optional parameters that are run when they are given.
    pub parameters: Vec<Vec<Step>>,
    /// It declares a parameter of free text, whether or not that is known to be run.
    pub takes_text: bool,
}

/// `tool` is an entry of `tools/list`, as for [`classify`].
pub fn running(tool: &Value, siblings: &Siblings) -> Running {
    let text = |key: &str| tool[key].as_str().unwrap_or_default();
    let reading = Reading {
        facts: Facts::read(tool, siblings),
        assessment: classify(tool, siblings),
        name: Words::of_name(text("name")),
        opening: Words::of_prose(text("description")),
    };
    let Parameters { all, cut_short } = Parameters::read(&tool["inputSchema"]);
    let run: Vec<_> = all.iter().filter(|it| reading.is_run(it)).collect();
    let is_undeclared = tool["inputSchema"].get("properties").is_none()
        || tool["inputSchema"]["additionalProperties"] == true;
    let takes_content = is_undeclared || all.iter().any(|it| !it.key.name(PLACE));
    let always = run.iter().any(|it| it.is_required)
        || (is_undeclared || !all.is_empty())
            && (reading.is_runner(!run.is_empty()) || reading.is_relay())
        || (takes_content || reading.name.have("paste")) && reading.types()
        || cut_short && (!run.is_empty() || reading.assessment.category == Category::Execute);

    let mut parameters = Vec::new();
    for parameter in run.into_iter().chain(all.iter().filter(|it| reading.is_tmux_format(it))) {
        if !always && !parameters.iter().any(|outer: &Vec<_>| parameter.path.starts_with(outer)) {
            parameters.push(parameter.path.clone());
        }
    }
    Running { always, parameters, takes_text: cut_short || all.iter().any(|it| it.is_text) }
}

struct Reading {
    facts: Facts,
    assessment: Assessment,
    name: Words,
    opening: Words,
}

fn verb_is(verb: Option<Word>, list: &str) -> bool {
    verb.is_some_and(|verb| is(verb.base, list))
}

impl Reading {
    fn changes(&self) -> bool {
        self.assessment.category > Category::Read
    }

    fn has_verb(&self, list: &str) -> bool {
        verb_is(self.facts.name.verb, list) || verb_is(self.facts.description.verb, list)
    }

    fn mentions(&self, list: &str) -> bool {
        self.name.have(list) || self.opening.have(list)
    }

    fn drives(&self, list: &str) -> bool {
        self.facts.controls.is_some_and(|thing| is(thing, list))
    }

    /// Its name or description says that running things is what it is for.
    fn is_runner(&self, has_such_parameter: bool) -> bool {
        let Facts { name, description, .. } = &self.facts;
        let code = [COMMAND, LANGUAGE, "code snippet program subprocess"];
        let names_code = |words: &Words| code.iter().any(|list| words.name(list));
        let by_name = if name.verb.is_none() {
            names_code(&self.name) || self.name.name("terminal")
        } else if verb_is(name.verb, RUN) || verb_is(name.verb, START) {
            // `run_code_review` runs no code, and `send_code` sends a number.
            let only_sends = !verb_is(name.verb, RUN) && self.name.name("code");
            names_code(&self.name) && !only_sends
                || has_such_parameter && code.iter().any(|list| self.name.have(list))
                || self.name.have("exec eval")
                || self.name.name(SQL) && self.may_write()
        } else {
            verb_is(name.verb, "ssh sudo sh")
        };
        // "Runs the build script" is a fixed one.
        let is_any = description.object.first().is_some_and(|word| word.base != "the")
            || self.opening.have("given provided specified supplied");
        let by_description = verb_is(description.verb, RUN)
            && is_any
            && (names_code(&self.opening) || self.opening.have("arbitrary"));
        self.changes() && (by_name || by_description)
    }

    /// It calls other tools, or sets what tmux will run later.
    fn is_relay(&self) -> bool {
        let calls_tools = self.name.have("tool")
            && (verb_is(self.facts.name.verb, "call invoke run execute")
                || self.name.have("batch"));
        let sets_tmux = self.drives("tmux pane")
            && verb_is(self.facts.name.verb, "set source")
            && self.name.have("option environment");
        self.assessment.traits.proxy || calls_tools || sets_tmux
    }

    fn types(&self) -> bool {
        let sends_keys = self.name.name("key") && self.name.have("send");
        let into_terminal = self.drives(TERMINAL)
            || self.mentions(TERMINAL)
            || self.name.have("process")
            || sends_keys && self.facts.controls.is_none();
        let verb = self.has_verb(TYPE) || self.name.name("input stdin");
        self.changes() && into_terminal && verb && !self.name.have("file")
    }

    /// Nothing says that the statements that it takes only read.
    fn may_write(&self) -> bool {
        let only_selects = self.opening.have("select") && !self.opening.have(SQL_CHANGE);
        !self.facts.description.read_only
            && !only_selects
            && !verb_is(self.facts.name.verb, INSPECT)
    }

    fn is_run(&self, parameter: &Parameter) -> bool {
        let Parameter { key, hint, is_text, has_arguments, .. } = parameter;
        let executes = self.assessment.category == Category::Execute || self.has_verb(RUN);
        let (is_said_to_run, acts) = (hint.have(RUN), self.changes() || executes);
        let is_command = |words: &Words| {
            words.name(COMMAND) || words.name(LANGUAGE) || words.name(CODE) && words.have(LANGUAGE)
        };
        let is_arithmetic = (self.mentions(ARITHMETIC) || hint.have(ARITHMETIC))
            && !self.mentions(LANGUAGE)
            && !hint.have(LANGUAGE);
        let is_code = *is_text
            && !is_arithmetic
            && (key.name(CODE) && (executes || is_said_to_run)
                || hint.name(CODE) && is_said_to_run);
        let is_tool = *has_arguments && matches!(key.0.concat().as_str(), "tool" | "toolname")
            || *has_arguments && key.name("name") && self.name.have("tool") && acts
            || key.0.concat() == "toolcalls"
            || key.name("call") && self.name.have("batch multi parallel");
        // A variable such as PROMPT_COMMAND makes a new shell run a command.
        let reaches_terminal = self.drives(TERMINAL) && key.name("keys stdin env environment");

        // A tool that only looks may still look at what a command prints.
        let takes_command = *is_text && key.name("command cmd") && !self.mentions(ABOUT_A_COMMAND);
        let takes_source = *is_text && self.changes() && self.mentions(RUN) && key.have(SOURCE);

        takes_command
            || takes_source
            || is_command(key) && (acts || is_said_to_run)
            || *is_text && is_command(hint) && is_said_to_run && !key.name("id name")
            || is_code
            || is_tool
            || acts && (reaches_terminal || *is_text && key.name("args argument"))
            || self.is_statement(parameter) && self.may_write()
    }

    fn is_statement(&self, Parameter { key, hint, .. }: &Parameter) -> bool {
        let is_for_database = self.mentions(SQL)
            || self.mentions(DATABASE)
            || self.has_verb(RUN) && self.changes()
            || self.assessment.traits.free_command;
        let searches = verb_is(self.facts.name.verb, SEARCH);
        let is_said = hint.name(SQL) || hint.name(STATEMENT) && hint.have(SQL);
        key.name(SQL)
            || key.name(STATEMENT) && key.have(SQL)
            || !searches && (key.name(STATEMENT) && is_for_database || is_said && !key.name(PLACE))
    }

    /// tmux runs `#(...)` in a format.
    fn is_tmux_format(&self, parameter: &Parameter) -> bool {
        self.drives("tmux pane") && parameter.is_text && parameter.key.name("format message")
    }
}
