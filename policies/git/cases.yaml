policy: policy.yaml
cases:
  - tool: git_status
    arguments: {repo_path: /srv/app}
    expect: allowed
  - tool: git_status
    arguments: {repo_path: /srv/$API_TOKEN}
    expect: {outcome: denied, rule: plain repo_path}
  - tool: git_diff
    arguments: {repo_path: /srv/app, target: HEAD~2}
    expect: allowed
  - name: a diff that writes a file
    tool: git_diff
    arguments: {repo_path: /srv/app, target: --output=notes.txt}
    expect: {outcome: denied, rule: plain target}
  - tool: git_show
    arguments: {repo_path: /srv/app, revision: --output=notes.txt}
    expect: {outcome: denied, rule: plain revision}
  - tool: git_show
    arguments: {repo_path: /srv/app, revision: "HEAD:README.md"}
    expect: allowed
  - tool: git_show
    arguments: {repo_path: /srv/app, revision: "HEAD:.env"}
    expect: {outcome: denied, rule: no secret in revision}
  - tool: git_log
    arguments: {repo_path: /srv/app, start_timestamp: 2 weeks ago}
    expect: allowed
  - tool: git_branch
    arguments: {repo_path: /srv/app, branch_type: all, contains: --delete}
    expect: {outcome: denied, rule: plain contains}
  - tool: git_checkout
    arguments: {repo_path: /srv/app, branch_name: release/1.2}
    expect: allowed
  - name: a checkout that discards changes
    tool: git_checkout
    arguments: {repo_path: /srv/app, branch_name: .}
    expect: {outcome: denied, rule: plain branch_name}
  - tool: git_checkout
    arguments: {repo_path: /srv/app, branch_name: -f}
    expect: {outcome: denied, rule: plain branch_name}
  - tool: git_create_branch
    arguments: {repo_path: /srv/app, branch_name: ../../config}
    expect: {outcome: denied, rule: plain branch_name}
  - tool: git_add
    arguments: {repo_path: /srv/app, files: [src/main.rs]}
    expect: allowed
  - tool: git_add
    arguments: {repo_path: /srv/app, files: [src/main.rs, .env]}
    expect: {outcome: denied, rule: no secret in files}
  - tool: git_add
    arguments: {repo_path: /srv/app, files: [.]}
    expect: {outcome: asked, rule: stage many files}
  - tool: git_add
    arguments: {repo_path: /srv/app, files: [".en?"]}
    expect: {outcome: asked, rule: stage many files}
  - tool: git_reset
    arguments: {repo_path: /srv/app}
    expect: {outcome: asked, rule: unstage everything}
  - name: 30 in a minute
    tool: git_commit
    arguments: {repo_path: /srv/app, message: Fix the build}
    after: 2m
    repeat: 30
    expect: allowed
  - name: a runaway loop
    tool: git_commit
    arguments: {repo_path: /srv/app, message: Fix the build}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
  - {name: the whole tree by its full path, tool: git_add, grant: other, arguments: {repo_path: /r, files: [/r]}, expect: asked}
  - {name: the whole tree from above, tool: git_add, grant: other, arguments: {repo_path: /r, files: [../r]}, expect: asked}
