# For mcp-tmux 0.3.1 (PyPI) with its default toolsets. Model-reviewed.
#
# It cannot stop:
# - An approved command or keystroke from doing anything that the user can, ending windows included.
# - Ctrl-C from interrupting the program in any pane.
# - The agent from reading secrets, or instructions that others wrote, on any pane.
# - A new pane from running the user's shell, and its start-up files, in a folder that the agent
#   picks.
version: 1
default: deny

# This one runs any tmux command, and so does the job of every other tool.
hide: [tmux_command]

# tmux runs `#(...)` in a name, starts another command after `;`, and takes `-x` for an option.
# It leaves `#12` as it is.
x-syntax: &syntax '[;\\\p{Cc}]|#(\D|$)|^-'
x-plain: &plain 'Use a plain name or id, not starting with -, without ; or \, and with # only before a digit'
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}
x-commands: &commands {name: commands, counter: commands, max: 30, window: 60, scope: grant}
x-typing: &typing
  name: type into a terminal
  action: require_approval
  reason: This runs a command with all the user's rights.
x-ctrl-c: &ctrl-c '^(C-c|\^[cC])$'
x-keys: &keys
  name: type into a terminal
  action: require_approval
  reason: >-
    What is typed runs with all the user's rights, now or at the next Enter.
    Ctrl-C alone, as `keys: [C-c]`, needs no approval.
  unless:
    - any_of:
        - all_of:
            - {path: args.keys.*, op: regex, value: *ctrl-c}
            - {path: args.text, op: exists, value: false}
        - all_of:
            - {path: args.text, op: regex, value: *ctrl-c}
            - {path: args.literal, op: eq, value: false}
            - {path: args.keys, op: exists, value: false}
    - any_of: [{path: args.enter, op: exists, value: false}, {path: args.enter, op: eq, value: false}]
x-killing: &killing
  name: end running programs
  action: require_approval
  reason: This ends the programs that run there, and their unsaved work is lost.
x-starting: &starting
  name: start a command
  action: require_approval
  reason: The new pane runs this command with all the user's rights.
  conditions: [{path: args.command, op: exists, value: true}]

tools:
  tmux_version: {}
  tmux_list_targets: {}
  tmux_has_session: {}
  tmux_list: {}
  tmux_list_panes: {}
  tmux_capture_pane: {}
  tmux_wait_for_text: {}
  tmux_wait_for_idle: {}
  tmux_query:
    require:
      - name: variables only
        conditions:
          - path: args.format
            op: regex
            value: '^(\w|#\{(pane|window|session|client|cursor|history)_[a-z_]+\})([\w .,:/=|-]|#\{(pane|window|session|client|cursor|history)_[a-z_]+\})*$'
        on_deny: 'Use only words and plain variables, such as #{pane_current_path}'

  tmux_rename: {limits: [*writes]}
  tmux_select: {limits: [*writes]}
  tmux_new_session: {rules: [*starting], limits: [*writes]}
  tmux_new_window: {rules: [*starting], limits: [*writes]}
  tmux_split_window: {rules: [*starting], limits: [*writes]}

  tmux_run: {rules: [*typing], limits: [*commands]}
  tmux_send_keys:
    rules: [*keys]
    deny_if:
      - name: keys only
        conditions: [{path: args.keys.*, op: regex, value: ';$|^-.'}]
        on_deny: Give key names in `keys`, and anything else in `text`
    limits: [*commands]
  tmux_kill:
    rules: [*killing]
    require:
      - name: keep the server
        conditions: [{path: args.kind, op: in, value: [session, window, pane]}]
        on_deny: End one session, window or pane at a time

# No resource is listed: a part of the URI may be taken for an SSH host.
all_tools:
  deny_if:
    # Any other target is given to ssh. Add the names of your own targets here.
    - name: this machine only
      conditions: [{path: args.target, op: not_in, value: [local, ""]}]
      on_deny: Leave out `target`; only the local tmux may be used
    # Variables such as PROMPT_COMMAND make the new shell run a command.
    - name: no environment
      conditions: [{path: args.env, op: exists, value: true}]
      on_deny: Leave out `env`
    - name: plain session
      conditions: [{path: args.session, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain window
      conditions: [{path: args.window, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain target_pane
      conditions: [{path: args.target_pane, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain scope
      conditions: [{path: args.scope, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain id
      conditions: [{path: args.id, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain name
      conditions: [{path: args.name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain new_name
      conditions: [{path: args.new_name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain start_directory
      conditions: [{path: args.start_directory, op: regex, value: *syntax}]
      on_deny: *plain
    # A number or text. A number fails the `gt`, so only text is searched.
    - name: plain start
      conditions:
        - {path: args.start, op: gt, value: 1000000000}
        - {path: args.start, op: regex, value: '[#;]'}
      on_deny: *plain
    - name: plain end
      conditions:
        - {path: args.end, op: gt, value: 1000000000}
        - {path: args.end, op: regex, value: '[#;]'}
      on_deny: *plain
