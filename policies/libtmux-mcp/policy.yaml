# For libtmux-mcp 0.1.0a22 (PyPI) with all its toolsets. Model-reviewed.
#
# It cannot stop:
# - An approved command or keystroke from doing anything that the user can, ending windows included.
# - Ctrl-C from interrupting the program in any pane.
# - The agent from reading secrets, or instructions that others wrote, on any pane.
# - A new pane from running the user's shell, and its start-up files, in a folder that the agent
#   picks.
# - An approved `paste_buffer` from pasting text that the approver has not seen.
version: 1
default: deny

hide:
  # A batch carries other calls, whose arguments these rules would not see.
  - call_read_tools_batch
  - send_keys_batch
  # Options such as default-command, and variables such as PROMPT_COMMAND, run commands later.
  - set_option
  - set_environment
  # Writes to any file.
  - pipe_pane
  # Tries other sockets.
  - list_servers

# tmux runs `#(...)` in a name, starts another command after `;`, and takes `-x` for an option.
# It leaves `#12` as it is.
x-syntax: &syntax '[;\\\p{Cc}]|#(\D|$)|^-'
x-plain: &plain 'Use a plain name or id, not starting with -, without ; or \, and with # only before a digit'
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}
x-commands: &commands {name: commands, counter: commands, max: 30, window: 60, scope: grant}
x-typing: &typing
  name: type into a terminal
  action: require_approval
  reason: What is typed runs with all the user's rights, now or at the next Enter.
x-keys: &keys
  name: type into a terminal
  action: require_approval
  reason: >-
    What is typed runs with all the user's rights, now or at the next Enter.
    Ctrl-C alone, as `keys: C-c` with `enter: false`, needs no approval.
  unless:
    - {path: args.keys, op: regex, value: '^(C-c|\^[cC])$'}
    # The server presses Enter unless it is told not to. With the other two, it types the key's name.
    - {path: args.enter, op: eq, value: false}
    - any_of: [{path: args.literal, op: exists, value: false}, {path: args.literal, op: eq, value: false}]
    - any_of: [{path: args.suppress_history, op: exists, value: false}, {path: args.suppress_history, op: eq, value: false}]
x-killing: &killing
  name: end running programs
  action: require_approval
  reason: This ends the programs that run there, and their unsaved work is lost.
x-starting: &starting
  name: start a command
  action: require_approval
  reason: The new pane runs this command with all the user's rights.
  conditions: [{path: args.shell, op: exists, value: true}]

tools:
  get_server_info: {}
  list_sessions: {}
  get_session_info: {}
  list_windows: {}
  get_window_info: {}
  list_panes: {}
  get_pane_info: {}
  find_pane_by_position: {}
  capture_pane: {}
  capture_since: {}
  snapshot_pane: {}
  search_panes: {}
  wait_for_text: {}
  show_option: {}
  show_hooks: {}
  show_hook: {}
  show_buffer: {}
  display_message:
    require:
      - name: variables only
        conditions:
          - path: args.format_string
            op: regex
            value: '^(\w|#\{(pane|window|session|client|cursor|history)_[a-z_]+\})([\w .,:/=|-]|#\{(pane|window|session|client|cursor|history)_[a-z_]+\})*$'
        on_deny: 'Use only words and plain variables, such as #{pane_current_path}'
  show_environment:
    rules:
      - name: show environment variables
        action: require_approval
        reason: The environment often holds tokens and passwords, which the agent would see.

  create_session: {limits: [*writes]}
  create_window: {limits: [*writes]}
  rename_session: {limits: [*writes]}
  rename_window: {limits: [*writes]}
  set_pane_title: {limits: [*writes]}
  select_window: {limits: [*writes]}
  select_pane: {limits: [*writes]}
  select_layout: {limits: [*writes]}
  resize_window: {limits: [*writes]}
  resize_pane: {limits: [*writes]}
  move_window: {limits: [*writes]}
  swap_pane: {limits: [*writes]}
  enter_copy_mode: {limits: [*writes]}
  exit_copy_mode: {limits: [*writes]}
  load_buffer: {limits: [*writes]}
  delete_buffer: {limits: [*writes]}
  wait_for_channel: {limits: [*writes]}
  signal_channel: {limits: [*writes]}
  split_window: {rules: [*starting], limits: [*writes]}

  send_keys: {rules: [*keys], limits: [*commands]}
  run_command: {rules: [*typing], limits: [*commands]}
  paste_text: {rules: [*typing], limits: [*commands]}
  paste_buffer: {rules: [*typing], limits: [*commands]}

  kill_session: {rules: [*killing]}
  kill_window: {rules: [*killing]}
  kill_pane: {rules: [*killing]}
  respawn_pane: {rules: [*killing]}
  clear_pane:
    rules:
      - name: erase history
        action: require_approval
        reason: This erases what the pane has shown, with no way back.
  kill_server:
    rules: [{name: keep the server, action: deny, reason: "End one session, window or pane at a time"}]

# No resource is listed: each takes a socket's name in its query.
all_tools:
  deny_if:
    - name: one tmux server
      conditions: [{path: args.socket_name, op: exists, value: true}]
      on_deny: Leave out `socket_name`
    - name: no environment
      conditions: [{path: args.environment, op: exists, value: true}]
      on_deny: Leave out `environment`
    - name: plain session_name
      conditions: [{path: args.session_name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain session_id
      conditions: [{path: args.session_id, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain window_name
      conditions: [{path: args.window_name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain window_id
      conditions: [{path: args.window_id, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain window_index
      conditions: [{path: args.window_index, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain pane_id
      conditions: [{path: args.pane_id, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain source_pane_id
      conditions: [{path: args.source_pane_id, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain target_pane_id
      conditions: [{path: args.target_pane_id, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain destination_session
      conditions: [{path: args.destination_session, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain destination_index
      conditions: [{path: args.destination_index, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain new_name
      conditions: [{path: args.new_name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain title
      conditions: [{path: args.title, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain start_directory
      conditions: [{path: args.start_directory, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain layout
      conditions: [{path: args.layout, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain target
      conditions: [{path: args.target, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain option
      conditions: [{path: args.option, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain hook_name
      conditions: [{path: args.hook_name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain channel
      conditions: [{path: args.channel, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain buffer_name
      conditions: [{path: args.buffer_name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain logical_name
      conditions: [{path: args.logical_name, op: regex, value: *syntax}]
      on_deny: *plain
    # A number or text. A number fails the `gt`, so only text is searched.
    - name: plain size
      conditions:
        - {path: args.size, op: gt, value: 1000000000}
        - {path: args.size, op: regex, value: '[#;]'}
      on_deny: *plain
