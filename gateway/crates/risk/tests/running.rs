//! Which tools run what they are given.

use serde_json::{Value, json};
use wicket_risk::{Siblings, Step, running};

/// `always`, `never`, or the paths that count.
fn verdict(name: &str, description: &str, schema: &Value) -> String {
    let tool = json!({"name": name, "description": description, "inputSchema": schema});
    let found = running(&tool, &Siblings::default());
    let step = |step: &Step| match step {
        Step::Key(key) => key.clone(),
        Step::Each => "*".into(),
    };
    let path = |steps: &Vec<Step>| steps.iter().map(step).collect::<Vec<_>>().join(".");
    let mut paths: Vec<_> = found.parameters.iter().map(path).collect();
    paths.sort();
    match found.always {
        true => "always".into(),
        false if paths.is_empty() => "never".into(),
        false => paths.join(" "),
    }
}

/// Each line is `name | description | parameters | verdict`. A parameter is a string, required if
/// it has a `!`, and described after a `=`.
fn assert_table(table: &str) {
    let mut wrong = Vec::new();
    for line in table.trim().lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let (mut properties, mut required) = (json!({}), Vec::new());
        for parameter in cells[2].split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let (key, hint) = parameter.split_once('=').unwrap_or((parameter, ""));
            required.extend(key.strip_suffix('!'));
            properties[key.trim_end_matches('!')] = json!({"type": "string", "description": hint});
        }
        let schema = json!({"properties": properties, "required": required});
        let found = verdict(cells[0], cells[1], &schema);
        if found != cells[3] {
            wrong.push(format!("{line} -> {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn commands_code_and_scripts() {
    assert_table(
        "
        tmux_command | Run an arbitrary tmux command. | args! | always
        run_command | | command | always
        bash | | input! | always
        python_repl | | input! | always
        docker_exec | | container!, what! | always
        kubectl | | args! | always
        kubectl | Run kubectl with the given arguments. | arguments! | always
        get_command_output | Get the output of a shell command. | command!=Shell command | always
        get_help | Show the help of a command. | command! | never
        query | Query the database. | query! | always
        append_cell | Append a cell to the notebook and run it. | source! | always
        calculate | Evaluates a Python expression with eval, for math. | expression! | always
        use_aws | Execute an AWS CLI command | request! | always
        start_process | Start a process | command! | always
        executeCode | | source! | always
        run_applescript | | text! | always
        browser_evaluate | Evaluate JavaScript expression on page | function! | always
        evaluate | | code! | always
        debug_eval | | expression! | always
        sandbox | Does things | text!=Python code to execute | always
        get_output | Gets output | command!=The command to run | always
        add_cron_job | Adds a job | schedule!, shellCommand! | always
        ",
    );
}

#[test]
fn keys_typed_into_a_terminal() {
    assert_table(
        "
        tmux_send_keys | | target!, text | always
        send_keys | | keys! | always
        write_to_terminal | | text! | always
        terminal_input | | data! | always
        type_text | Types text into the terminal | text! | always
        interact_with_process | | pid!, input! | always
        paste_buffer | Paste a buffer into a pane | name | always
        write_stdin | | chars! | always
        tmux_set_option | | name!, value! | always
        browser_type | Type text into an element | text! | never
        browser_press_key | Press a key | key! | never
        tmux_capture_pane | Capture a pane | target | never
        send_message | Sends a message | text! | never
        ",
    );
}

#[test]
fn statements_that_may_write() {
    assert_table(
        "
        query | | sql! | always
        execute_query | | query! | always
        query_db | Query the database with SQL | query! | always
        write_query | Execute an INSERT, UPDATE, or DELETE query | query! | always
        sql | Execute a statement: SELECT, INSERT or UPDATE | sql! | always
        graph | Talks to the graph | text!=The Cypher query | always
        read_query | Execute a SELECT query | query! | never
        query | Run a read-only SQL query | sql! | never
        explain_query | Shows the plan | sql! | never
        search_docs | Search the SQL manual | query! | never
        search_issues | | query! | never
        ",
    );
}

#[test]
fn other_tools() {
    assert_table(
        "
        call_tool | | name!, arguments | always
        batch | | calls! | always
        call_read_tools_batch | | operations! | always
        batch_execute | | operations! | always
        forward | | tool!, arguments | always
        list_tools | Lists the tools | filter | never
        ",
    );
}

#[test]
fn an_optional_parameter_counts_alone() {
    assert_table(
        "
        tmux_new_window | Create a window | session!=Session to run the command in, command, env | command env
        create_container | Creates a container | image!, entrypoint, startCommand | entrypoint startCommand
        split_window | Split a window | shell | shell
        run_tests | Runs the tests | path, args | args
        tmux_query | Evaluate a format | format! | format
        ",
    );
}

#[test]
fn what_runs_something_fixed_or_nothing() {
    assert_table(
        "
        run_job | Runs a job | job_id! | never
        restart_service | Restarts a service | name! | never
        restart_shell | Restarts the shell | | never
        restart_process | | name! | never
        deploy | Deploys the app | environment! | never
        build | Runs the build script | project! | never
        run_code_review | | path! | never
        browser_navigate | Navigate to a URL | url! | never
        get_command_help | Gets help | command! | never
        get_command_result | | command_id! | never
        create_discount_code | | code! | never
        send_code | Sends a login code | phone! | never
        evaluate | Evaluates a math expression | expression! | never
        ",
    );
}

#[test]
fn parameters_are_followed_through_references_unions_and_lists() {
    let of = |schema| verdict("create_task", "Creates a task", &schema);
    let text = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
    let step = json!({"type": "object", "properties": {"title": text, "command": text}});
    let steps = json!({"type": "array", "items": {"$ref": "#/$defs/step"}});
    let plan = json!({"properties": {"plan": steps}, "$defs": {"step": step}});
    assert_eq!(of(plan), "plan.*.command");
    assert_eq!(of(json!({"properties": {"command": {"enum": ["start", "stop"]}}})), "never");
    assert_eq!(of(json!({"properties": {"shell": {"type": "boolean"}}})), "never");
    assert_eq!(of(json!({"properties": {"command": text, "then": {"$ref": "#"}}})), "always");
    assert_eq!(of(json!({"$ref": "#"})), "never");
}
