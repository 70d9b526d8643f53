policy: policy.yaml
cases:
  - tool: list-windows
    arguments: {sessionId: $0}
    expect: allowed
  - tool: capture-pane
    arguments: {paneId: "%1", lines: "200"}
    expect: allowed
  - name: a quote ends the argument
    tool: list-panes
    arguments: {windowId: "@1'; id; '"}
    expect: {outcome: denied, rule: plain windowId}
  - name: a second line
    tool: list-windows
    arguments: {sessionId: "$0\nid"}
    expect: {outcome: denied, rule: plain sessionId}
  - tool: capture-pane
    arguments: {paneId: "%1", lines: "1; id"}
    expect: {outcome: denied, rule: plain lines}
  - name: the shell expands a name
    tool: create-session
    arguments: {name: $(id)}
    expect: {outcome: denied, rule: plain name}
  - name: tmux expands a name
    tool: create-window
    arguments: {sessionId: $0, name: "#(id)"}
    expect: {outcome: denied, rule: plain name}
  - tool: execute-command
    arguments: {paneId: "%1", command: make}
    expect: {outcome: asked, rule: type into a terminal}
  - tool: kill-window
    arguments: {windowId: "@1"}
    expect: {outcome: asked, rule: end running programs}
  - tool: kill-pane
    arguments: {paneId: "%1' -a '"}
    expect: {outcome: denied, rule: plain paneId}
  - {name: the list of sessions, resource: "tmux://sessions", expect: allowed}
  - {name: a command in a URI, resource: "tmux://pane/1';id;'", expect: denied}
  - name: 30 in a minute
    tool: create-window
    arguments: {sessionId: $0, name: build}
    after: 2m
    repeat: 30
    expect: allowed
  - name: a runaway loop
    tool: create-window
    arguments: {sessionId: $0, name: build}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
