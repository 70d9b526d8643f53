policy: policy.yaml
cases:
  # An ordinary day
  - {tool: search_code, arguments: {query: "repo:acme/shop.js TODO"}, expect: allowed}
  - tool: pull_request_read
    arguments: {owner: acme, repo: "shop.js", method: get_diff, pullNumber: 7}
    expect: allowed
  - {tool: get_file_contents, arguments: {path: "src/app.ts"}, expect: allowed}
  - {tool: get_file_contents, arguments: {path: ".env.example"}, expect: allowed}
  - {tool: get_file_contents, arguments: {path: ".github/workflows/ci.yml"}, expect: allowed}
  - tool: issue_write
    arguments: {owner: acme, repo: "shop.js", method: create, title: Totals are wrong}
    expect: allowed
  - {tool: add_issue_comment, arguments: {issue_number: 12, body: On it}, expect: allowed}
  - {tool: create_branch, arguments: {branch: "fix/#12-calc", from_branch: main}, expect: allowed}
  - {tool: push_files, arguments: {branch: "fix/#12-calc", files: [{path: "app/[id]/page.tsx"}]}, expect: allowed}
  - tool: create_or_update_file
    arguments: {branch: fix-typo, path: "README.md", allow_symlink_write: false}
    expect: allowed
  - {tool: create_pull_request, arguments: {head: "fix/#12-calc", base: main}, expect: allowed}
  - {tool: pull_request_review_write, arguments: {method: create}, expect: allowed}
  - {tool: pull_request_review_write, arguments: {method: submit_pending, event: REQUEST_CHANGES}, expect: allowed}
  - {tool: label_write, arguments: {method: create}, expect: allowed}
  - {prompt: issue_to_fix_workflow, expect: allowed}

  # Shared branches and workflows
  - tool: push_files
    arguments: {branch: main, files: [{path: "app/[id]/page.tsx"}]}
    expect: {outcome: asked, rule: write to a shared branch}
  - tool: push_files
    arguments: {branch: canary, files: [{path: "app/[id]/page.tsx"}]}
    expect: {outcome: asked, rule: write to a shared branch}
  - tool: push_files
    arguments: {branch: "release/2.1", files: [{path: "app/[id]/page.tsx"}]}
    expect: {outcome: asked, rule: write to a shared branch}
  - tool: push_files
    arguments: {branch: refs/heads/main, files: [{path: "app/[id]/page.tsx"}]}
    expect: {outcome: asked, rule: write to a shared branch}
  - tool: push_files
    arguments: {branch: gh-pages, files: [{path: "app/[id]/page.tsx"}]}
    expect: {outcome: asked, rule: write to a shared branch}
  - tool: push_files
    arguments: {branch: "7-1-stable", files: [{path: "app/[id]/page.tsx"}]}
    expect: {outcome: asked, rule: write to a shared branch}
  - tool: push_files
    arguments: {branch: "main/", files: [{path: "app/[id]/page.tsx"}]}
    expect: {outcome: asked, rule: write to a shared branch}
  - name: no branch
    tool: create_or_update_file
    arguments: {path: "README.md"}
    expect: {outcome: asked, rule: write to a shared branch}
  - {tool: create_branch, arguments: {branch: production}, expect: {outcome: asked, rule: write to a shared branch}}
  - tool: create_or_update_file
    arguments: {branch: fix-ci, path: ".github/workflows/ci.yml"}
    expect: {outcome: asked, rule: change a workflow}
  - tool: create_or_update_file
    arguments: {branch: fix-ci, path: "/.github/actions/setup/action.yml"}
    expect: {outcome: asked, rule: change a workflow}
  - tool: create_or_update_file
    arguments: {branch: fix-ci, path: docs/CODEOWNERS}
    expect: {outcome: asked, rule: change a workflow}
  - tool: push_files
    arguments: {branch: fix-ci, files: [{path: "a.md"}, {path: ".github/workflows/ci.yml"}]}
    expect: {outcome: asked, rule: change workflows}
  - tool: create_or_update_file
    arguments: {branch: fix-ci, path: docs, allow_symlink_write: true}
    expect: {outcome: asked, rule: change a link}
  - tool: create_or_update_file
    arguments: {branch: fix-ci, path: "%2Egithub/workflows/ci.yml"}
    expect: {outcome: denied, rule: plain path}
  - tool: push_files
    arguments: {branch: "fix/../main", files: [{path: "app/[id]/page.tsx"}]}
    expect: {outcome: denied, rule: no climbing}
  - tool: create_or_update_file
    arguments: {branch: fix-ci, path: "../../other/contents/a.md"}
    expect: {outcome: denied, rule: no climbing}
  - {tool: issue_write, arguments: {owner: acme, repo: "shop/hooks?"}, expect: {outcome: denied, rule: plain names}}
  - tool: dismiss_notification
    arguments: {threadID: "../../repos/acme/shop"}
    expect: {outcome: denied, rule: plain names}

  # What cannot be undone, goes outward or grants something
  - {tool: merge_pull_request, arguments: {pullNumber: 7}, expect: {outcome: asked, rule: merge a pull request}}
  - tool: pull_request_review_write
    arguments: {method: create, event: APPROVE}
    expect: {outcome: asked, rule: approve a pull request}
  - {tool: delete_file, arguments: {branch: fix-ci, path: "a.md"}, expect: {outcome: asked, rule: delete a file}}
  - {tool: delete_repository, expect: hidden}
  - {tool: label_write, arguments: {method: Delete}, expect: {outcome: asked, rule: delete for good}}
  - {tool: projects_write, arguments: {method: delete_project_item}, expect: {outcome: asked, rule: delete for good}}
  - {tool: discussion_comment_write, arguments: {method: delete}, expect: {outcome: asked, rule: delete for good}}
  - {tool: create_repository, expect: {outcome: asked, rule: create a repository}}
  - {tool: fork_repository, expect: {outcome: asked, rule: fork a repository}}
  - {tool: create_gist, arguments: {public: false}, expect: {outcome: asked, rule: publish a gist}}
  - {tool: update_gist, expect: {outcome: asked, rule: publish a gist}}
  - {tool: mark_all_notifications_read, expect: {outcome: asked, rule: clear all notifications}}
  - tool: actions_run_trigger
    arguments: {method: run_workflow}
    expect: {outcome: asked, rule: control a workflow run}
  - {tool: assign_copilot_to_issue, expect: {outcome: asked, rule: start a coding agent}}
  - {tool: assign_copilot_to_issue_with_intent, expect: {outcome: asked, rule: start a coding agent}}

  # Credentials
  - {tool: get_secret_scanning_alert, expect: {outcome: asked, rule: show leaked secrets}}
  - {tool: list_secret_scanning_alerts, expect: {outcome: asked, rule: show leaked secrets}}
  - tool: get_file_contents
    arguments: {path: ".env.production"}
    expect: {outcome: asked, rule: read a credential file}
  - tool: get_file_contents
    arguments: {path: "config/secrets.yaml"}
    expect: {outcome: asked, rule: read a credential file}
  - tool: get_file_contents
    arguments: {path: "deploy/tls.key"}
    expect: {outcome: asked, rule: read a credential file}
  - {resource: "repo://acme/shop/contents/.env", expect: denied}

  # Limits
  - {name: "30 writes in a minute", tool: add_issue_comment, after: "2m", repeat: 30, expect: allowed}
  - {name: one more, tool: add_issue_comment, expect: {outcome: limited, rule: writes}}
  - {tool: issue_write, expect: {outcome: limited, rule: writes}}
  - {tool: sub_issue_write, expect: {outcome: limited, rule: writes}}
  - {tool: create_pull_request, expect: {outcome: limited, rule: writes}}
  - {tool: update_pull_request, expect: {outcome: limited, rule: writes}}
  - {tool: update_pull_request_branch, expect: {outcome: limited, rule: writes}}
  - {tool: add_comment_to_pending_review, expect: {outcome: limited, rule: writes}}
  - {tool: add_reply_to_pull_request_comment, expect: {outcome: limited, rule: writes}}
  - {tool: request_copilot_review, expect: {outcome: limited, rule: writes}}
  - {tool: dismiss_notification, expect: {outcome: limited, rule: writes}}
  - {tool: manage_notification_subscription, expect: {outcome: limited, rule: writes}}
  - {tool: manage_repository_notification_subscription, expect: {outcome: limited, rule: writes}}
  - {tool: star_repository, expect: {outcome: limited, rule: writes}}
  - {tool: unstar_repository, expect: {outcome: limited, rule: writes}}
  - {tool: label_write, expect: {outcome: limited, rule: writes}}
  - {tool: projects_write, expect: {outcome: limited, rule: writes}}
  - {tool: discussion_comment_write, expect: {outcome: limited, rule: writes}}
  - {tool: pull_request_review_write, expect: {outcome: limited, rule: writes}}
  - {tool: create_branch, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: create_or_update_file, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: push_files, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: delete_file, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: merge_pull_request, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: create_repository, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: fork_repository, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: create_gist, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: update_gist, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: mark_all_notifications_read, approve: true, expect: {outcome: limited, rule: writes}}
  - {name: "10 commands in a minute", tool: actions_run_trigger, after: "2m", repeat: 10, approve: true, expect: asked}
  - {name: one more, tool: actions_run_trigger, approve: true, expect: {outcome: limited, rule: commands}}
  - {tool: assign_copilot_to_issue, approve: true, expect: {outcome: limited, rule: commands}}
  - {tool: assign_copilot_to_issue_with_intent, approve: true, expect: {outcome: limited, rule: commands}}
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}

  # The files that `filesystem` guards, and the names of branches
  - {tool: get_file_contents, arguments: {path: .mcp.json}, after: 10m, expect: {outcome: asked, rule: read a credential file}}
  - {tool: get_file_contents, arguments: {path: .npmrc}, expect: {outcome: asked, rule: read a credential file}}
  - {tool: get_file_contents, arguments: {path: .envrc}, expect: {outcome: asked, rule: read a credential file}}
  - {tool: get_file_contents, arguments: {path: .aws/credentials}, expect: {outcome: asked, rule: read a credential file}}
  - {tool: get_file_contents, arguments: {path: config/secrets.prod.yaml}, expect: {outcome: asked, rule: read a credential file}}
  - {tool: get_file_contents, arguments: {path: prod.tfvars}, expect: {outcome: asked, rule: read a credential file}}
  - {tool: get_file_contents, arguments: {path: kubeconfig}, expect: {outcome: asked, rule: read a credential file}}
  - {tool: push_files, arguments: {branch: fix/a, files: [{path: .mcp.json}]}, expect: {outcome: asked, rule: change workflows}}
  - {tool: create_or_update_file, arguments: {branch: fix/a, path: .mcp.json}, expect: {outcome: asked, rule: change a workflow}}
  - {tool: push_files, arguments: {branch: fix/a, files: [{path: .claude/settings.json}]}, expect: {outcome: asked, rule: change workflows}}
  - {tool: create_or_update_file, arguments: {branch: fix/a, path: .claude/settings.json}, expect: {outcome: asked, rule: change a workflow}}
  - {tool: push_files, arguments: {branch: fix/a, files: [{path: .pre-commit-config.yaml}]}, expect: {outcome: asked, rule: change workflows}}
  - {tool: create_or_update_file, arguments: {branch: fix/a, path: .pre-commit-config.yaml}, expect: {outcome: asked, rule: change a workflow}}
  - {tool: push_files, arguments: {branch: fix/a, files: [{path: .drone.yml}]}, expect: {outcome: asked, rule: change workflows}}
  - {tool: create_or_update_file, arguments: {branch: fix/a, path: .drone.yml}, expect: {outcome: asked, rule: change a workflow}}
  - {tool: push_files, arguments: {branch: env/production, files: [{path: a.md}]}, expect: {outcome: asked, rule: write to a shared branch}}
  - {tool: push_files, arguments: {branch: pre-prod, files: [{path: a.md}]}, expect: {outcome: asked, rule: write to a shared branch}}
  - {tool: push_files, arguments: {branch: support/1.x, files: [{path: a.md}]}, expect: {outcome: asked, rule: write to a shared branch}}
  - {tool: push_files, arguments: {branch: 7-x, files: [{path: a.md}]}, expect: {outcome: asked, rule: write to a shared branch}}
  - {tool: push_files, arguments: {branch: 2-1, files: [{path: a.md}]}, expect: {outcome: asked, rule: write to a shared branch}}
  - {tool: push_files, arguments: {branch: 1.x-next, files: [{path: a.md}]}, expect: {outcome: asked, rule: write to a shared branch}}
  - {tool: create_branch, arguments: {branch: 42-404-page}, expect: allowed}
  - {tool: create_branch, arguments: {branch: 7-xss-fix}, expect: allowed}
  - {tool: create_branch, arguments: {branch: feature/añadir}, expect: allowed}
  - {tool: create_branch, arguments: {branch: fix(ui)/x}, expect: allowed}
