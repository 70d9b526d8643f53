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

  # Ctrl-C alone, and with anything else.
  - {tool: send_keys, arguments: {keys: C-c, enter: false}, after: 10m, expect: allowed}
  - {tool: send_keys, arguments: {keys: C-c}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: send_keys, arguments: {keys: C-c, enter: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: send_keys, arguments: {keys: C-c, enter: false, literal: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: send_keys, arguments: {keys: C-c, enter: false, suppress_history: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: send_keys, arguments: {keys: C-c Up, enter: false}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: run_command, arguments: {keys: C-c, enter: false, command: id}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: paste_text, arguments: {keys: C-c, enter: false, text: id}, expect: {outcome: asked, rule: type into a terminal}}

  # The other tools that end programs or are hidden.
  - {tool: kill_session, expect: {outcome: asked, rule: end running programs}}
  - {tool: kill_pane, expect: {outcome: asked, rule: end running programs}}
  - {tool: set_environment, expect: hidden}
  - {tool: list_servers, expect: hidden}

  # Names.
  - {tool: create_window, arguments: {window_name: 'bug/#7', start_directory: 'app/[slug]'}, expect: allowed}
  - {tool: create_window, arguments: {session_name: '#(id)'}, expect: {outcome: denied, rule: plain session_name}}
  - {tool: create_window, arguments: {session_id: '#(id)'}, expect: {outcome: denied, rule: plain session_id}}
  - {tool: create_window, arguments: {window_name: '#(id)'}, expect: {outcome: denied, rule: plain window_name}}
  - {tool: create_window, arguments: {start_directory: '#(id)'}, expect: {outcome: denied, rule: plain start_directory}}
  - {tool: get_window_info, arguments: {window_id: '#(id)'}, expect: {outcome: denied, rule: plain window_id}}
  - {tool: get_window_info, arguments: {window_index: '#(id)'}, expect: {outcome: denied, rule: plain window_index}}
  - {tool: swap_pane, arguments: {source_pane_id: '#(id)'}, expect: {outcome: denied, rule: plain source_pane_id}}
  - {tool: swap_pane, arguments: {target_pane_id: '#(id)'}, expect: {outcome: denied, rule: plain target_pane_id}}
  - {tool: move_window, arguments: {destination_session: '#(id)'}, expect: {outcome: denied, rule: plain destination_session}}
  - {tool: move_window, arguments: {destination_index: '#(id)'}, expect: {outcome: denied, rule: plain destination_index}}
  - {tool: set_pane_title, arguments: {pane_id: '#(id)'}, expect: {outcome: denied, rule: plain pane_id}}
  - {tool: set_pane_title, arguments: {title: '#(id)'}, expect: {outcome: denied, rule: plain title}}
  - {tool: select_layout, arguments: {layout: '#(id)'}, expect: {outcome: denied, rule: plain layout}}
  - {tool: show_option, arguments: {target: '#(id)'}, expect: {outcome: denied, rule: plain target}}
  - {tool: show_option, arguments: {option: '#(id)'}, expect: {outcome: denied, rule: plain option}}
  - {tool: show_hook, arguments: {hook_name: '#(id)'}, expect: {outcome: denied, rule: plain hook_name}}
  - {tool: signal_channel, arguments: {channel: '#(id)'}, expect: {outcome: denied, rule: plain channel}}
  - {tool: show_buffer, arguments: {buffer_name: '#(id)'}, expect: {outcome: denied, rule: plain buffer_name}}
  - {tool: load_buffer, arguments: {logical_name: '#(id)'}, expect: {outcome: denied, rule: plain logical_name}}

  # These tools share the limit on writes.
  - {tool: rename_window, after: 10m, repeat: 30, expect: allowed}
  - {tool: create_session, expect: {outcome: limited, rule: writes}}
  - {tool: create_window, expect: {outcome: limited, rule: writes}}
  - {tool: rename_session, expect: {outcome: limited, rule: writes}}
  - {tool: rename_window, expect: {outcome: limited, rule: writes}}
  - {tool: set_pane_title, expect: {outcome: limited, rule: writes}}
  - {tool: select_window, expect: {outcome: limited, rule: writes}}
  - {tool: select_pane, expect: {outcome: limited, rule: writes}}
  - {tool: select_layout, expect: {outcome: limited, rule: writes}}
  - {tool: resize_window, expect: {outcome: limited, rule: writes}}
  - {tool: resize_pane, expect: {outcome: limited, rule: writes}}
  - {tool: move_window, expect: {outcome: limited, rule: writes}}
  - {tool: swap_pane, expect: {outcome: limited, rule: writes}}
  - {tool: enter_copy_mode, expect: {outcome: limited, rule: writes}}
  - {tool: exit_copy_mode, expect: {outcome: limited, rule: writes}}
  - {tool: load_buffer, expect: {outcome: limited, rule: writes}}
  - {tool: delete_buffer, expect: {outcome: limited, rule: writes}}
  - {tool: wait_for_channel, expect: {outcome: limited, rule: writes}}
  - {tool: signal_channel, expect: {outcome: limited, rule: writes}}
  - {tool: split_window, expect: {outcome: limited, rule: writes}}

  # These tools share the limit on commands.
  - {tool: send_keys, arguments: {keys: C-c, enter: false}, after: 10m, repeat: 30, expect: allowed}
  - {tool: send_keys, arguments: {keys: C-c, enter: false}, expect: {outcome: limited, rule: commands}}
  - {tool: run_command, approve: true, expect: {outcome: limited, rule: commands}}
  - {tool: paste_text, approve: true, expect: {outcome: limited, rule: commands}}
  - {tool: paste_buffer, approve: true, expect: {outcome: limited, rule: commands}}
