# For github/github-mcp-server 1.10.1 with all its toolsets. Model-reviewed from source and not run.
# Tools behind a feature flag, and those that only the hosted server has, are not listed. Give it a
# token for only the repositories that the work needs, and protect their default branches.
#
# It cannot stop:
# - Private text from being copied into an issue, a comment, a pull request or a branch of a public
#   repository. For that, turn on the `flow` guard, or require your own `owner` in a file that extends this.
# - A push to a default branch that is named like a working branch, such as `team-main`.
# - Existing workflows from running the code on a working branch, or from acting on a comment or label.
# - A committed secret from showing in a diff, a search, a log, or a file under another name.
# - An issue, a comment or a file from holding instructions for the agent.
version: 1
default: deny

hide: [delete_repository]

# The server puts these in a URL's path, where they could lead to another endpoint.
x-syntax: &syntax '[/\\%?#\s\p{Cc}]|^\.\.?$'
x-climbing: &climbing '(?i)(^|[/\\])(\.|%2e){2}($|[/\\?#]|%2f)|\p{Cc}'
x-automation: &automation >-
  (?ix) (^|/) (\.github|\.circleci|\.buildkite|CODEOWNERS|\.gitmodules|Jenkinsfile
  |(\.gitlab-ci|\.travis|azure-pipelines)\.ya?ml) ($|/)
x-powers: &powers >-
  This file decides what CI runs with the repository's secrets, or who must review. A workflow can run
  as soon as it is pushed, on any branch
# A call does not say which branch is the default. A working branch has several words, as in fix/login.
x-shared: &shared
  name: write to a shared branch
  action: require_approval
  reason: This looks like a default or release branch. What lands there skips review, and may be deployed
  unless:
    - {path: args.branch, op: regex, value: '^[A-Za-z0-9][\w.+@#-]*[/_-][\w.+@#/-]*\w$'}
    - not:
        path: args.branch
        op: regex
        value: >-
          (?ix) ^(refs|heads|tags|origin)/ | ^gh-pages$ | ^v?\d+[._-](\d|x|stable)
          | ^(main|master|trunk|develop|stable|releases?|prod|production|staging|deploy)[/_-]
x-leaked: &leaked
  name: show leaked secrets
  action: require_approval
  reason: An alert can hold the leaked credential itself, which may still work
x-gist: &gist
  name: publish a gist
  action: require_approval
  reason: Anyone with its address can read a gist, even one that is not public
x-copilot: &copilot
  name: start a coding agent
  action: require_approval
  reason: Copilot will work in the repository at your cost, and this policy does not see what it does
x-deleting: &deleting
  name: delete for good
  action: require_approval
  reason: GitHub cannot bring back a deleted label, comment, project item or view
  conditions: [{path: args.method, op: regex, value: '(?i)delete'}]
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}
x-commands: &commands {name: commands, counter: commands, max: 10, window: 60, scope: grant}

tools:
  actions_get: {}
  actions_list: {}
  get_code_quality_finding: {}
  get_code_scanning_alert: {}
  get_commit: {}
  get_dependabot_alert: {}
  get_discussion: {}
  get_discussion_comments: {}
  get_gist: {}
  get_global_security_advisory: {}
  get_job_logs: {}
  get_label: {}
  get_latest_release: {}
  get_me: {}
  get_notification_details: {}
  get_release_by_tag: {}
  get_repository_tree: {}
  get_tag: {}
  get_team_members: {}
  get_teams: {}
  issue_read: {}
  list_branches: {}
  list_code_scanning_alerts: {}
  list_commits: {}
  list_dependabot_alerts: {}
  list_discussion_categories: {}
  list_discussions: {}
  list_gists: {}
  list_global_security_advisories: {}
  list_issue_fields: {}
  list_issue_types: {}
  list_issues: {}
  list_label: {}
  list_notifications: {}
  list_org_repository_security_advisories: {}
  list_pull_requests: {}
  list_releases: {}
  list_repository_collaborators: {}
  list_repository_security_advisories: {}
  list_starred_repositories: {}
  list_tags: {}
  projects_get: {}
  projects_list: {}
  pull_request_read: {}
  search_code: {}
  search_commits: {}
  search_issues: {}
  search_orgs: {}
  search_pull_requests: {}
  search_repositories: {}
  search_users: {}
  get_file_contents:
    rules:
      - name: read a credential file
        action: require_approval
        reason: A file of this name usually holds credentials, and the agent would see them
        conditions:
          - path: args.path
            op: regex
            value: >-
              (?ix) (^|/) (\.env(\.[\w.-]+)?|\.netrc|\.pypirc|\.pgpass|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)
              |(secrets?|credentials)\.(ya?ml|json|toml)) /*$ | \.(env|pem|key|p12|pfx|tfstate) /*$
        unless: [{path: args.path, op: regex, value: '\.(example|sample|template|dist)$'}]
  get_secret_scanning_alert: {rules: [*leaked]}
  list_secret_scanning_alerts: {rules: [*leaked]}

  issue_write: {limits: [*writes]}
  sub_issue_write: {limits: [*writes]}
  add_issue_comment: {limits: [*writes]}
  create_pull_request: {limits: [*writes]}
  update_pull_request: {limits: [*writes]}
  update_pull_request_branch: {limits: [*writes]}
  add_comment_to_pending_review: {limits: [*writes]}
  add_reply_to_pull_request_comment: {limits: [*writes]}
  request_copilot_review: {limits: [*writes]}
  dismiss_notification: {limits: [*writes]}
  manage_notification_subscription: {limits: [*writes]}
  manage_repository_notification_subscription: {limits: [*writes]}
  star_repository: {limits: [*writes]}
  unstar_repository: {limits: [*writes]}
  label_write: {rules: [*deleting], limits: [*writes]}
  projects_write: {rules: [*deleting], limits: [*writes]}
  discussion_comment_write: {rules: [*deleting], limits: [*writes]}
  pull_request_review_write:
    rules:
      - name: approve a pull request
        action: require_approval
        reason: The approval is in your name and counts as a required review. With auto-merge it merges
        conditions: [{path: args.event, op: not_in, value: [COMMENT, REQUEST_CHANGES, ""]}]
    limits: [*writes]

  create_branch: {rules: [*shared], limits: [*writes]}
  create_or_update_file:
    rules:
      - *shared
      - name: change a workflow
        action: require_approval
        reason: *powers
        conditions: [{path: args.path, op: regex, value: *automation}]
      - name: change a link
        action: require_approval
        reason: This changes where a symbolic link leads, and so which file a build reads or writes
        conditions: [{path: args.allow_symlink_write, op: neq, value: false}]
    deny_if:
      # This path is part of a URL. Those of push_files are not.
      - name: plain path
        conditions: [{path: args.path, op: regex, value: '[%?#\\]'}]
        on_deny: 'Use push_files for a path with %, ?, # or \'
    limits: [*writes]
  push_files:
    rules:
      - *shared
      - name: change workflows
        action: require_approval
        reason: *powers
        conditions: [{path: args.files.*.path, op: regex, value: *automation}]
    limits: [*writes]
  delete_file:
    rules:
      - name: delete a file
        action: require_approval
        reason: This commits the deletion straight to the branch, with no review
    limits: [*writes]
  merge_pull_request:
    rules:
      - name: merge a pull request
        action: require_approval
        reason: The changes land on the base branch and may be deployed. A merge can be reverted, but not undone
    limits: [*writes]

  create_repository:
    rules:
      - name: create a repository
        action: require_approval
        reason: The agent can then push anything to it, and with `private` false everyone can read that
    limits: [*writes]
  fork_repository:
    rules:
      - name: fork a repository
        action: require_approval
        reason: This copies the code to another account, and a fork of a public repository is public
    limits: [*writes]
  create_gist: {rules: [*gist], limits: [*writes]}
  update_gist: {rules: [*gist], limits: [*writes]}
  mark_all_notifications_read:
    rules:
      - name: clear all notifications
        action: require_approval
        reason: Nothing will show which notifications you had not read
    limits: [*writes]

  actions_run_trigger:
    rules:
      - name: control a workflow run
        action: require_approval
        reason: A run has the repository's secrets and may deploy. Cancelling can leave it half done, and deleted logs are gone
    limits: [*commands]
  assign_copilot_to_issue: {rules: [*copilot], limits: [*commands]}
  assign_copilot_to_issue_with_intent: {rules: [*copilot], limits: [*commands]}

all_tools:
  deny_if:
    - name: plain names
      conditions:
        - any_of:
            - {path: args.owner, op: regex, value: *syntax}
            - {path: args.repo, op: regex, value: *syntax}
            - {path: args.org, op: regex, value: *syntax}
            - {path: args.organization, op: regex, value: *syntax}
            - {path: args.username, op: regex, value: *syntax}
            - {path: args.gist_id, op: regex, value: *syntax}
            - {path: args.ghsaId, op: regex, value: *syntax}
            - {path: args.threadID, op: regex, value: *syntax}
            - {path: args.notificationID, op: regex, value: *syntax}
      on_deny: Give a plain name or id, without slashes or spaces. The owner and the repository go separately
    - name: no climbing
      conditions:
        - any_of:
            - {path: args.path, op: regex, value: *climbing}
            - {path: args.files.*.path, op: regex, value: *climbing}
            - {path: args.branch, op: regex, value: *climbing}
            - {path: args.from_branch, op: regex, value: *climbing}
            - {path: args.ref, op: regex, value: *climbing}
            - {path: args.sha, op: regex, value: *climbing}
            - {path: args.tree_sha, op: regex, value: *climbing}
            - {path: args.tag, op: regex, value: *climbing}
            - {path: args.resource_id, op: regex, value: *climbing}
            - {path: args.workflow_id, op: regex, value: *climbing}
      on_deny: Give the path or reference without `..` or control characters

# No resource is listed: repo:// would read files past the rule for get_file_contents.
prompts:
  AssignCodingAgent: {}
  issue_to_fix_workflow: {}
