# For mcp-tmux 0.3.1 (PyPI) with its default toolsets. Model-reviewed.
#
# It cannot stop:
# - An approved command or keystroke from doing anything that the user can, ending windows included.
# - The agent from reading secrets, or instructions that others wrote, on any pane.
# - A new pane from running the user's shell, and its start-up files, in a folder that the agent
#   picks.
version: 1
default: deny

# This one runs any tmux command, and so does the job of every other tool.
hide: [tmux_command]

# tmux runs `#(...)` in a name, starts another command after `;`, and takes `-x` for an option.
x-syntax: &syntax '[#;\\\p{Cc}]|^-'
x-plain: &plain 'Use a plain name or id, without #, ; or \ and not starting with -'
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}
x-commands: &commands {name: commands, counter: commands, max: 10, window: 60, scope: grant}
x-typing: &typing {name: type into a terminal, action: require_approval}
x-killing: &killing {name: end running programs, action: require_approval}
x-starting: &starting
  name: start a command
  action: require_approval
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
    rules: [*typing]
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
