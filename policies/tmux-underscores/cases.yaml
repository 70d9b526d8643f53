policy: policy.yaml
cases:
  - tool: tmux_list_panes
    arguments: {target: "$1:2.0"}
    expect: allowed
  - tool: tmux_read_pane
    arguments: {target: "%1", line_count: 50}
    expect: allowed
  - tool: tmux_read_cc_pane
    arguments: {target: "%1"}
    expect: hidden
  - tool: tmux_capture_pane
    arguments: {session: $(id)}
    expect: {outcome: denied, rule: plain session}
  - tool: tmux_list_windows
    arguments: {session: $HOME}
    expect: {outcome: denied, rule: plain session}
  - name: a target that ends the tmux command
    tool: tmux_rename_window
    arguments: {target: "work:1;", new_name: kill-server}
    expect: {outcome: denied, rule: plain target}
  - tool: tmux_create_session
    arguments: {name: "#(id)"}
    expect: {outcome: denied, rule: plain name}
  - tool: tmux_split_window
    arguments: {target: "%1", size: "30%"}
    expect: allowed
  - tool: tmux_split_window
    arguments: {target: "%1", size: "#(id)"}
    expect: {outcome: denied, rule: plain size}
  - tool: tmux_create_window
    arguments: {session: work, command: make}
    expect: {outcome: asked, rule: start a command}
  - tool: tmux_send_keys
    arguments: {target: "%1", keys: Enter}
    expect: {outcome: asked, rule: type into a terminal}
  - tool: tmux_kill_window
    arguments: {session: work, window: "1"}
    expect: {outcome: asked, rule: end running programs}
  - tool: tmux_kill
    arguments: {target: "%1"}
    expect: {outcome: asked, rule: end running programs}
  - tool: tmux_kill
    arguments: {target: work, type: server}
    expect: {outcome: denied, rule: keep the server}
  - name: 30 in a minute
    tool: tmux_create_window
    arguments: {session: work}
    after: 2m
    repeat: 30
    expect: allowed
  - name: a runaway loop
    tool: tmux_create_window
    arguments: {session: work}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}

  # Ctrl-C alone, and with anything else.
  - {tool: tmux_send_keys, arguments: {keys: C-c}, after: 10m, expect: allowed}
  - {tool: tmux_send_keys, arguments: {keys: C-c, literal: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: C-c, enter: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: C-c Enter}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: C-d}, expect: {outcome: asked, rule: type into a terminal}}

  # The other tools that start or end programs.
  - {tool: tmux_create_session, arguments: {command: make}, expect: {outcome: asked, rule: start a command}}
  - {tool: tmux_split_window, arguments: {command: make}, expect: {outcome: asked, rule: start a command}}
  - {tool: tmux_kill_session, expect: {outcome: asked, rule: end running programs}}
  - {tool: tmux_kill_pane, expect: {outcome: asked, rule: end running programs}}

  # Names.
  - {tool: tmux_create_window, arguments: {name: 'bug/#7'}, expect: allowed}
  - {tool: tmux_capture_pane, arguments: {window: '#1'}, expect: {outcome: denied, rule: plain window}}
  - {tool: tmux_capture_pane, arguments: {pane: '#1'}, expect: {outcome: denied, rule: plain pane}}
  - {tool: tmux_rename_session, arguments: {old_name: 'a#(id)'}, expect: {outcome: denied, rule: plain old_name}}
  - {tool: tmux_rename_session, arguments: {new_name: 'a#(id)'}, expect: {outcome: denied, rule: plain new_name}}
  - {tool: tmux_create_session, arguments: {window_name: 'a#S'}, expect: {outcome: denied, rule: plain window_name}}

  # These tools share the limit on writes.
  - {tool: tmux_rename_window, after: 10m, repeat: 30, expect: allowed}
  - {tool: tmux_rename_session, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_rename_window, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_select_window, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_select_pane, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_resize_pane, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_create_session, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_create_window, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_split_window, expect: {outcome: limited, rule: writes}}

  # These tools share the limit on commands.
  - {tool: tmux_send_keys, arguments: {keys: C-c}, after: 10m, repeat: 30, expect: allowed}
  - {tool: tmux_send_keys, arguments: {keys: C-c}, expect: {outcome: limited, rule: commands}}
