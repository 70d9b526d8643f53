# For tmux servers with tools named like `tmux_kill_window`. Model-reviewed against tmux-mcp 0.3.3
# (PyPI), which has `tmux_kill`; the names that other servers use are covered by name alone.
#
# It cannot stop:
# - An approved command or keystroke from doing anything that the user can, ending windows included.
# - Ctrl-C from interrupting the program in any pane.
# - The agent from reading secrets, or instructions that others wrote, on any pane.
# - An argument that another server of the family names differently. Compare with its schemas first.
version: 1
default: deny

# This one presses Enter when a coding agent in the pane asks for permission.
hide: [tmux_read_cc_pane]

# Some servers of the family build a shell command, so this leaves out the shell's syntax and tmux's.
x-syntax: &syntax '[^\w.:@%$#=+/-]|^[#-]|[$#](\D|$)'
x-plain: &plain Use a plain name or id, without spaces, quotes or other punctuation
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}
x-commands: &commands {name: commands, counter: commands, max: 30, window: 60, scope: grant}
x-typing: &typing
  name: type into a terminal
  action: require_approval
  reason: >-
    What is typed runs with all the user's rights, now or at the next Enter.
    Ctrl-C alone, as `keys: C-c`, needs no approval.
  unless:
    - {path: args.keys, op: regex, value: '^(C-c|\^[cC])$'}
    - any_of: [{path: args.literal, op: exists, value: false}, {path: args.literal, op: eq, value: false}]
    # Other servers of the family have this argument.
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
  tmux_list_sessions: {}
  tmux_list_windows: {}
  tmux_list_panes: {}
  tmux_read_pane: {}
  tmux_capture_pane: {}

  tmux_rename_session: {limits: [*writes]}
  tmux_rename_window: {limits: [*writes]}
  tmux_select_window: {limits: [*writes]}
  tmux_select_pane: {limits: [*writes]}
  tmux_resize_pane: {limits: [*writes]}
  tmux_create_session: {rules: [*starting], limits: [*writes]}
  tmux_create_window: {rules: [*starting], limits: [*writes]}
  tmux_split_window: {rules: [*starting], limits: [*writes]}

  tmux_send_keys: {rules: [*typing], limits: [*commands]}

  tmux_kill:
    rules: [*killing]
    deny_if:
      - name: keep the server
        conditions: [{path: args.type, op: not_in, value: [session, window, pane]}]
        on_deny: End one session, window or pane at a time
  tmux_kill_session: {rules: [*killing]}
  tmux_kill_window: {rules: [*killing]}
  tmux_kill_pane: {rules: [*killing]}

all_tools:
  deny_if:
    - name: plain target
      conditions: [{path: args.target, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain session
      conditions: [{path: args.session, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain window
      conditions: [{path: args.window, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain pane
      conditions: [{path: args.pane, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain name
      conditions: [{path: args.name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain old_name
      conditions: [{path: args.old_name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain new_name
      conditions: [{path: args.new_name, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain window_name
      conditions: [{path: args.window_name, op: regex, value: *syntax}]
      on_deny: *plain
    # A number or text. A number fails the `gt`, so only text is searched.
    - name: plain size
      conditions:
        - {path: args.size, op: gt, value: 1000000000}
        - {path: args.size, op: regex, value: *syntax}
      on_deny: *plain
