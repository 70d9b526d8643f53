policy: policy.yaml
cases:
  - tool: list_notes
    category: read
    repeat: 100
    expect: allowed
  - name: a burst of 150
    tool: add_note
    after: 10m
    repeat: 150
    category: write
    expect: allowed
  - name: a runaway loop
    tool: add_note
    category: write
    expect: limited
  - name: all writes count together
    tool: edit_note
    category: write
    expect: limited
  - name: another grant has its own count
    tool: add_note
    category: write
    grant: other
    expect: allowed
  - name: 10 in a minute
    tool: run_job
    after: 2m
    repeat: 10
    category: execute
    expect: allowed
  - name: a runaway loop
    tool: run_job
    category: execute
    expect: limited
  - {tool: tmux_command, category: execute, after: 5m, arguments: {args: [kill-server]}, expect: asked}
  - {tool: start_process, category: execute, arguments: {command: ls}, expect: asked}
  - {tool: terminal_type, category: execute, arguments: {text: ls}, expect: asked}
  - {tool: query, category: execute, arguments: {sql: DROP TABLE notes}, expect: asked}
  - {tool: batch, category: write, arguments: {calls: []}, expect: asked}
  - {name: an optional command left out, tool: new_window, category: execute, after: 2m, arguments: {name: a}, expect: allowed}
  - tool: delete_note
    category: destructive
    expect: {outcome: asked, rule: destructive tool}
  - tool: pay_invoice
    category: financial
    expect: {outcome: asked, rule: financial tool}
  - {name: resources are open, resource: "notes://today/1", expect: allowed}
  - {prompt: summarize, expect: allowed}

  # Each kind of tool that runs what it is given.
  - {tool: run, arguments: {script: x}, after: 10m, category: execute, expect: {outcome: asked, rule: runs what it is given}}
  - {tool: run, arguments: {keystrokes: x}, category: execute, expect: {outcome: asked, rule: runs what it is given}}
  - {tool: run, arguments: {statements: x}, category: execute, expect: {outcome: asked, rule: runs what it is given}}
  - {tool: run, arguments: {toolName: x}, category: execute, expect: {outcome: asked, rule: runs other tools}}

  # An unknown server may ignore `dryRun`.
  - {tool: edit_note, arguments: {dryRun: true}, category: destructive, expect: asked}
