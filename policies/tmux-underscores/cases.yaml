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
