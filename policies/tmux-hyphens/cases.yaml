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

  # Ctrl-C alone, and with anything else.
  - {tool: execute-command, arguments: {paneId: '%1', command: "\u0003", noEnter: true}, after: 10m, expect: allowed}
  - {tool: execute-command, arguments: {paneId: '%1', command: "\u0003"}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: execute-command, arguments: {paneId: '%1', command: "\u0003id", noEnter: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: execute-command, arguments: {paneId: '%1', command: C-c, noEnter: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: execute-command, arguments: {paneId: '%1', command: C-c, rawMode: true}, expect: {outcome: asked, rule: type into a terminal}}

  # The other tools that end programs.
  - {tool: kill-session, arguments: {sessionId: '$0'}, expect: {outcome: asked, rule: end running programs}}
  - {tool: kill-pane, arguments: {paneId: '%1'}, expect: {outcome: asked, rule: end running programs}}

  # Names.
  - {tool: create-session, arguments: {name: 'bug/#7'}, expect: allowed}
  - {tool: create-window, arguments: {name: a, sessionId: "a'b"}, expect: {outcome: denied, rule: plain sessionId}}
  - {tool: kill-session, arguments: {sessionId: "a'b"}, expect: {outcome: denied, rule: plain sessionId}}
  - {tool: kill-window, arguments: {windowId: "a'b"}, expect: {outcome: denied, rule: plain windowId}}
  - {tool: capture-pane, arguments: {paneId: "a'b"}, expect: {outcome: denied, rule: plain paneId}}
  - {tool: split-pane, arguments: {paneId: "a'b"}, expect: {outcome: denied, rule: plain paneId}}
  - {tool: execute-command, arguments: {paneId: "a'b"}, expect: {outcome: denied, rule: plain paneId}}

  # These tools share the limit on writes.
  - {tool: create-session, arguments: {name: a}, after: 10m, repeat: 30, expect: allowed}
  - {tool: create-session, arguments: {name: a}, expect: {outcome: limited, rule: writes}}
  - {tool: create-window, arguments: {sessionId: '$0', name: a}, expect: {outcome: limited, rule: writes}}
  - {tool: split-pane, arguments: {paneId: '%1'}, expect: {outcome: limited, rule: writes}}

  # These tools share the limit on commands.
  - {tool: execute-command, arguments: {paneId: '%1', command: "\u0003", noEnter: true}, after: 10m, repeat: 30, expect: allowed}
  - {tool: execute-command, arguments: {paneId: '%1', command: "\u0003", noEnter: true}, expect: {outcome: limited, rule: commands}}
