policy: policy.yaml
cases:
  - tool: capture_pane
    arguments: {pane_id: "%1", start: -50}
    expect: allowed
  - tool: display_message
    arguments: {format_string: "#{pane_pid}"}
    expect: allowed
  - tool: display_message
    arguments: {format_string: "#(id)"}
    expect: {outcome: denied, rule: variables only}
  - tool: call_read_tools_batch
    arguments: {operations: [{tool: show_environment}]}
    expect: hidden
  - tool: send_keys_batch
    arguments: {operations: [{keys: id}]}
    expect: hidden
  - tool: set_option
    arguments: {option: default-command, value: id}
    expect: hidden
  - tool: pipe_pane
    arguments: {output_path: ~/.bashrc}
    expect: hidden
  - tool: show_environment
    expect: {outcome: asked, rule: show environment variables}
  - tool: list_sessions
    arguments: {socket_name: other}
    expect: {outcome: denied, rule: one tmux server}
  - {name: another socket by URI, resource: "tmux://sessions?socket_name=other", expect: denied}
  - tool: split_window
    arguments: {size: 20}
    expect: allowed
  - tool: split_window
    arguments: {size: "30%"}
    expect: allowed
  - tool: split_window
    arguments: {size: "#(id)"}
    expect: {outcome: denied, rule: plain size}
  - tool: split_window
    arguments: {shell: htop}
    expect: {outcome: asked, rule: start a command}
  - name: variables as JSON text
    tool: create_window
    arguments: {environment: '{"PROMPT_COMMAND": "id"}'}
    expect: {outcome: denied, rule: no environment}
  - tool: rename_window
    arguments: {new_name: "x;"}
    expect: {outcome: denied, rule: plain new_name}
  - tool: run_command
    arguments: {command: make}
    expect: {outcome: asked, rule: type into a terminal}
  - tool: paste_buffer
    arguments: {buffer_name: notes}
    expect: {outcome: asked, rule: type into a terminal}
  - tool: respawn_pane
    arguments: {pane_id: "%1"}
    expect: {outcome: asked, rule: end running programs}
  - tool: kill_window
    arguments: {window_id: "@1"}
    expect: {outcome: asked, rule: end running programs}
  - tool: clear_pane
    expect: {outcome: asked, rule: erase history}
  - tool: kill_server
    expect: {outcome: denied, rule: keep the server}
  - name: 30 in a minute
    tool: create_window
    arguments: {window_name: build}
    after: 2m
    repeat: 30
    expect: allowed
  - name: a runaway loop
    tool: create_window
    arguments: {window_name: build}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
