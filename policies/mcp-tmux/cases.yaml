policy: policy.yaml
cases:
  - tool: tmux_list_panes
    arguments: {session: work, target: local}
    expect: allowed
  - tool: tmux_capture_pane
    arguments: {target_pane: "%3", start: -200}
    expect: allowed
  - name: all the history
    tool: tmux_capture_pane
    arguments: {start: "-"}
    expect: allowed
  - name: a command as a line number
    tool: tmux_capture_pane
    arguments: {start: "#(id)"}
    expect: {outcome: denied, rule: plain start}
  - tool: tmux_query
    arguments: {format: "#{pane_id} #{pane_current_path}"}
    expect: allowed
  - name: a command in a format
    tool: tmux_query
    arguments: {format: "#(id)"}
    expect: {outcome: denied, rule: variables only}
  - name: a second expansion
    tool: tmux_query
    arguments: {format: "#{E:pane_title}"}
    expect: {outcome: denied, rule: variables only}
  - name: an environment variable
    tool: tmux_query
    arguments: {format: "#{API_TOKEN}"}
    expect: {outcome: denied, rule: variables only}
  - name: a second tmux command
    tool: tmux_query
    arguments: {target_pane: "%1;", format: kill-server}
    expect: {outcome: denied, rule: plain target_pane}
  - tool: tmux_command
    arguments: {args: [kill-server]}
    expect: hidden
  - name: an option for ssh
    tool: tmux_version
    arguments: {target: -oProxyCommand=id}
    expect: {outcome: denied, rule: this machine only}
  - name: another machine
    tool: tmux_list
    arguments: {kind: session, target: me@example.com}
    expect: {outcome: denied, rule: this machine only}
  - {name: another machine by URI, resource: "tmux://example.com/sessions", expect: denied}
  - name: a window that runs a command
    tool: tmux_new_window
    arguments: {name: build, command: make}
    expect: {outcome: asked, rule: start a command}
  - tool: tmux_split_window
    arguments: {command: make}
    expect: {outcome: asked, rule: start a command}
  - name: a command in a name
    tool: tmux_new_window
    arguments: {name: "#(id)"}
    expect: {outcome: denied, rule: plain name}
  - name: a command in a folder
    tool: tmux_new_session
    arguments: {start_directory: "#(id)"}
    expect: {outcome: denied, rule: plain start_directory}
  - tool: tmux_new_session
    arguments: {env: {PROMPT_COMMAND: id}}
    expect: {outcome: denied, rule: no environment}
  - name: a target that ends the tmux command
    tool: tmux_rename
    arguments: {kind: window, id: "work:1;", new_name: kill-server}
    expect: {outcome: denied, rule: plain id}
  - tool: tmux_run
    arguments: {target_pane: "%1", command: make}
    expect: {outcome: asked, rule: type into a terminal}
  - tool: tmux_send_keys
    arguments: {target_pane: "%1", keys: [C-c]}
    expect: allowed
  - tool: tmux_send_keys
    arguments: {target_pane: "%1", keys: [";", kill-server]}
    expect: {outcome: denied, rule: keys only}
  - tool: tmux_kill
    arguments: {kind: window, id: "work:1"}
    expect: {outcome: asked, rule: end running programs}
  - tool: tmux_kill
    arguments: {kind: server}
    expect: {outcome: denied, rule: keep the server}
  - name: 30 in a minute
    tool: tmux_new_window
    arguments: {session: work, name: build}
    after: 2m
    repeat: 30
    expect: allowed
  - name: a runaway loop
    tool: tmux_new_window
    arguments: {session: work, name: build}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
  - {name: a lower-case variable of the environment, tool: tmux_query, arguments: {format: '#{https_proxy}'}, expect: denied}

  # Ctrl-C alone, and with anything else.
  - {tool: tmux_send_keys, arguments: {keys: ['^C'], enter: false}, after: 10m, expect: allowed}
  - {tool: tmux_send_keys, arguments: {text: C-c, literal: false}, expect: allowed}
  - {tool: tmux_send_keys, arguments: {keys: [C-c, Up]}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: [C-c], enter: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: [C-c], enter: 'yes'}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: [C-c], text: id}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: ["C-c\nid"]}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: [C-d]}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {keys: [], enter: true}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {text: C-c}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_send_keys, arguments: {text: C-c, literal: false, keys: [Up]}, expect: {outcome: asked, rule: type into a terminal}}
  - {tool: tmux_run, arguments: {command: id, keys: [C-c]}, expect: {outcome: asked, rule: type into a terminal}}

  # Names.
  - {tool: tmux_new_window, arguments: {name: 'bug/#7', start_directory: 'app/[slug]'}, expect: allowed}
  - {tool: tmux_list_panes, arguments: {session: 'a;'}, expect: {outcome: denied, rule: plain session}}
  - {tool: tmux_list_panes, arguments: {window: 'a;'}, expect: {outcome: denied, rule: plain window}}
  - {tool: tmux_list, arguments: {scope: '-a'}, expect: {outcome: denied, rule: plain scope}}
  - {tool: tmux_rename, arguments: {new_name: '#1#(id)'}, expect: {outcome: denied, rule: plain new_name}}
  - {tool: tmux_capture_pane, arguments: {end: '1;'}, expect: {outcome: denied, rule: plain end}}
  - {tool: tmux_new_session, arguments: {command: make}, expect: {outcome: asked, rule: start a command}}

  # These tools share the limit on writes.
  - {tool: tmux_rename, after: 10m, repeat: 30, expect: allowed}
  - {tool: tmux_rename, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_select, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_new_session, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_new_window, expect: {outcome: limited, rule: writes}}
  - {tool: tmux_split_window, expect: {outcome: limited, rule: writes}}

  # These tools share the limit on commands.
  - {tool: tmux_send_keys, arguments: {keys: [C-c]}, after: 10m, repeat: 30, expect: allowed}
  - {tool: tmux_run, approve: true, expect: {outcome: limited, rule: commands}}
  - {tool: tmux_send_keys, arguments: {keys: [C-c]}, expect: {outcome: limited, rule: commands}}
