# For tmux servers with tools named like `kill-window`: nickgnd/tmux-mcp 0.2.2 and forks that keep
# its arguments. Model-reviewed from the source; the server was not run.
#
# It cannot stop:
# - An approved command or keystroke from doing anything that the user can, ending windows included.
# - Ctrl-C from interrupting the program in any pane.
# - The agent from reading secrets, or instructions that others wrote, on any pane.
# - An argument that a fork adds.
version: 1
default: deny

# The server builds a shell command from each of these, so only plain values may pass.
x-session: &session
  name: plain sessionId
  conditions: [{path: args.sessionId, op: regex, value: '^(\$\d+|\w([\w ./-]|#\d)*)$'}]
  on_deny: Use a session's id, such as $1, or a plain name
x-window: &window
  name: plain windowId
  conditions: [{path: args.windowId, op: regex, value: '^@\d+$'}]
  on_deny: Use a window's id, such as @1
x-pane: &pane
  name: plain paneId
  conditions: [{path: args.paneId, op: regex, value: '^%\d+$'}]
  on_deny: Use a pane's id, such as %1
x-name: &name
  name: plain name
  conditions: [{path: args.name, op: regex, value: '^\w([\w ./-]|#\d)*$'}]
  on_deny: Use letters, digits, spaces, dots, slashes and hyphens
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}
x-commands: &commands {name: commands, counter: commands, max: 30, window: 60, scope: grant}
x-typing: &typing
  name: type into a terminal
  action: require_approval
  reason: >-
    What is typed runs with all the user's rights, now or at the next Enter.
    Ctrl-C alone, as the character U+0003 with `noEnter: true`, needs no approval.
  unless:
    # Given `C-c`, the server types those three characters, or presses Enter after the key.
    - {path: args.command, op: regex, value: '^\x03$'}
    - {path: args.noEnter, op: eq, value: true}
x-killing: &killing
  name: end running programs
  action: require_approval
  reason: This ends the programs that run there, and their unsaved work is lost.

tools:
  list-sessions: {}
  find-session: {}
  list-windows: {require: [*session]}
  list-panes: {require: [*window]}
  capture-pane:
    require: [*pane]
    deny_if:
      - name: plain lines
        conditions: [{path: args.lines, op: regex, value: '\D'}]
        on_deny: Give `lines` as digits in a string
  get-command-result: {}

  create-session: {require: [*name], limits: [*writes]}
  create-window: {require: [*session, *name], limits: [*writes]}
  split-pane: {require: [*pane], limits: [*writes]}

  execute-command: {rules: [*typing], require: [*pane], limits: [*commands]}

  kill-session: {rules: [*killing], require: [*session]}
  kill-window: {rules: [*killing], require: [*window]}
  kill-pane: {rules: [*killing], require: [*pane]}

# Panes are not listed as resources: the id in their URI reaches the shell too.
resources:
  tmux://sessions: {}
