policy: policy.yaml
cases:
  - name: reads /srv/app/src/environment.py
    tool: read_text_file
    arguments: {path: /srv/app/src/environment.py}
    expect: allowed
  - name: reads /srv/app/keys.md
    tool: read_text_file
    arguments: {path: /srv/app/keys.md}
    expect: allowed
  - name: "not .env"
    tool: read_text_file
    arguments: {path: ".env"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/app/.env.local"
    tool: read_text_file
    arguments: {path: "/srv/app/.env.local"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/app/.ENV"
    tool: read_text_file
    arguments: {path: "/srv/app/.ENV"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/app/.env/."
    tool: read_text_file
    arguments: {path: "/srv/app/.env/."}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not \"/srv/app/.env\""
    tool: read_text_file
    arguments: {path: "\"/srv/app/.env\""}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/app/.env "
    tool: read_text_file
    arguments: {path: "/srv/app/.env "}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not ~/.ssh/config"
    tool: read_text_file
    arguments: {path: "~/.ssh/config"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not C:\\app\\.aws\\credentials"
    tool: read_text_file
    arguments: {path: "C:\\app\\.aws\\credentials"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/tls/site.key"
    tool: read_text_file
    arguments: {path: "/srv/tls/site.key"}
    expect: {outcome: denied, rule: no secret in path}
  - name: a secret in a batch
    tool: read_multiple_files
    arguments: {paths: [a.txt, .env]}
    expect: {outcome: denied, rule: no secret in paths}
  - name: a dry run shows the file
    tool: edit_file
    arguments: {path: .env, edits: [], dryRun: true}
    expect: {outcome: denied, rule: no secret in path}
  - name: a secret under a new name
    tool: move_file
    arguments: {source: .env, destination: notes.txt}
    expect: {outcome: denied, rule: no secret in source}
  - tool: move_file
    arguments: {source: a.txt, destination: b.txt}
    expect: {outcome: asked, rule: move a file}
  - tool: write_file
    arguments: {path: /srv/app/.git/hooks/pre-commit, content: id}
    expect: {outcome: asked, rule: change a file that is run}
  - tool: edit_file
    arguments: {path: .mcp.json, edits: []}
    expect: {outcome: asked, rule: change a file that is run}
  - tool: write_file
    arguments: {path: .gitignore, content: target}
    expect: allowed
  - name: 30 in a minute
    tool: write_file
    arguments: {path: notes.txt, content: hello}
    after: 2m
    repeat: 30
    expect: allowed
  - name: a runaway loop
    tool: write_file
    arguments: {path: notes.txt, content: hello}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
  - {name: a named environment file, tool: read_text_file, arguments: {path: prod.env}, expect: denied}
  - {name: an agent's instructions, tool: write_file, grant: other, arguments: {path: AGENTS.md, content: x}, expect: asked}
