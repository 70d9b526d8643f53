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
# The same in `filesystem`, `git` and `github`. A list is judged name by name, so exceptions are made
# here and not by `unless`: each line of `[^…]` is any ending but -ample, -mplate, -tmpl, -tpl or -dist
# (the first also .d.ts). The nested ones are anything but Dockerfile, .github/workflows and package.
# A file system may take a ligature for its letters, so a name with one could be any of these.
x-secret: &secret >-
  (?isx) (^|[/\\:\s"'])
  (\.env|\.envrc|\.(ss|ß)h|\.gnupg|\.aws|\.azure|\.kube|\.pgpa(ss|ß)|\.git-credentials
  |[._]netrc|\.npmrc|\.pypirc|id_(rsa|dsa|ecdsa|ed25519)) \.* ($|[/\\:\s"'])
  | (^|[/\\:\s"']) (\.(ssh|gnupg|aws|azure|kube|docker|netrc|pgpass|git-credentials)\.|id_(rsa|dsa|ecdsa|ed25519)[._-])
  | (^|[/\\:\s"']) \.docker \.* ($ | [:\s"'] | [/\\] (.*([^\w/\\.-]|\.\.) | .{0,9}$ | .*
  ([^e]|([^l]|([^i]|([^f]|([^r]|([^e]|([^k]|([^c]|([^o]|([^d])o)c)k)e)r)f)i)l)e) $))
  | ( (^|[/\\:\s"']) \.(env|npmrc|pypirc|dev\.vars) (s|\.?ts|d\.ts| [^/\\]*
  ([^elts]|[^lt]e|[^p]le|[^m]ple|[^a]mple|[^a]te|[^l]ate|[^p]late|[^m]plate|[^p]l|[^mt]pl|[^t]mpl|[^s]t|[^i]st|[^d]ist
  |[^t]s|[^.]ts|[^d]\.ts|[^.]d\.ts))
  | ( ^\w{0,5} |
  ([^elt]|[^lt]e|[^p]le|[^m]ple|[^a]mple|[^a]te|[^l]ate|[^p]late|[^m]plate|[^p]l|[^mt]pl|[^t]mpl|[^s]t|[^i]st|[^d]ist)
  ) \.(env|tfvars(\.json)?)
  | \.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate|kubeconfig)
  | (^|[/\\:\s"'._-]) ( (credentials?|creds) \.ya?ml
  | (secrets?|credentials?|creds) ( [._-](prod|stag|dev|test|local|live|qa|enc)[a-z]* \.ya?ml
  | ([._-](prod|stag|dev|test|local|live|qa|enc)[a-z]*)? \.(json|toml|ini|txt|xml|csv|conf|cfg|properties|db) ))
  | (^|[\\:\s"']|
  (^|[^s]|(^|[^w]|(^|[^o]|(^|[^l]|(^|[^f]|(^|[^k]|(^|[^r]|(^|[^o]|(^|[^w]|(^|[^/]|(^|[^b]|(^|[^u]|(^|[^h]|(^|[^t]|(^|[^i]|(^|[^g]|(^|[^.])g)i)t)h)u)b)/)w)o)r)k)f)l)o)w)s)
  /) ([^/\\]*[._-])? ( secrets?\.ya?ml
  | ( (secret|credential)s?[._-][a-z]{2}([_-][a-z]+-?\d)? | (secrets|credentials|creds)[._-][\w.-]*
  ([^elt]|[^lt]e|[^p]le|[^m]ple|[^a]mple|[^a]te|[^l]ate|[^p]late|[^m]plate|[^p]l|[^mt]pl|[^t]mpl|[^s]t|[^i]st|[^d]ist)
  ) \.(ya?ml|json|toml|ini|properties) )
  | (^|[/\\:\s"']) (env\.(prod|production|stage|staging|dev|development|test|local|live|qa) | ssh_host_\w+_key
  |access_tokens\.db|legacy_credentials|huggingface[/\\.\s]+(.*\.\.[/\\.\s]+)?(token|stored_tokens)
  |proc[/\\](.*[/\\])?(environ|cmdline))
  | (^|[/\\:\s"']) (\.(secrets?|credentials|dev\.vars|htpasswd|vault[_-](token|pass\w*)|my\.cnf|s3cfg|boto|dockercfg|terraformrc)
  |kubeconfig(\.ya?ml)?|rclone\.conf|credentials\.tfrc\.json|(client_secret|service[_-]?account)[^/\\]*\.json
  |gh[/\\.\s]+(.*\.\.[/\\.\s]+)?hosts\.yml|(\.codex|\.?composer|opencode)[/\\.\s]+(.*\.\.[/\\.\s]+)?auth\.json)
  ) (\.(bak|backup|old|orig|save|swp|enc|local|prod\w*|\d+))* [~.]* ($|[/\\:\s"'])
  | (^|[/\\:\s"']) (secrets|credentials)
  ([/\\](.*[/\\])? ( [^./\\]+(\.(ya?ml|toml|ini|txt))? | \.\.([/\\].*)?
  | [^/\\]*\.(pass|passwd|password|passphrase|pwd?|token|secret|apikey)
  | ([^./\\]{1,6}|[^./\\]{8,}|([^p]|p([^a]|a([^c]|c([^k]|k([^a]|a([^g]|g[^e]))))))[^./\\]*)\.json
  | [^/\\]*\. ([^./\\]{1,2} | [^./\\]*
  ([^elt]|[^lt]e|[^p]le|[^m]ple|[^a]mple|[^a]te|[^l]ate|[^p]late|[^m]plate|[^p]l|[^mt]pl|[^t]mpl|[^s]t|[^i]st|[^d]ist)
  ) \.(ya?ml|json|toml|ini|txt) ))? [/\\.\s"']* (:.*)? $
  | [\x{FB00}-\x{FB06}]
# Where clients list their MCP servers, often with the tokens for them.
x-client: &client >-
  (?isx) ( (^|[\\:\s"']|
  (^|[^s]|(^|[^w]|(^|[^o]|(^|[^l]|(^|[^f]|(^|[^k]|(^|[^r]|(^|[^o]|(^|[^w]|(^|[^/]|(^|[^b]|(^|[^u]|(^|[^h]|(^|[^t]|(^|[^i]|(^|[^g]|(^|[^.])g)i)t)h)u)b)/)w)o)r)k)f)l)o)w)s)
  /) mcp([_-]?(config|settings|servers))?(\.local)?\.ya?ml
  | (^|[/\\:\s"'])
  ( (\.?|cline_)mcp([_-]?(config|settings|servers))?(\.local)?\.(jsonc?|toml)
  | (\.|cline_)mcp([_-]?(config|settings|servers))?(\.local)?\.ya?ml
  | claude_desktop_config\.json | \.claude\.json | \.?(opencode|crush)\.jsonc? | \.aider\.conf\.yml
  | (\.gemini|\.qwen|\.codex|\.continue|\.?zed|goose)[/\\.\s]+(.*\.\.[/\\.\s]+)?(settings|config)\.(jsonc?|ya?ml|toml)
  | \.claude[/\\.\s]+(.*\.\.[/\\.\s]+)?settings\.local\.json | \.continue[/\\.\s]+(.*\.\.[/\\.\s]+)?mcpServers
  )) (\.(bak|backup|old|orig|save|swp|\d+))* [~.]* ($|[/\\:\s"'])
# Files that agents, editors, hooks, CI and shells run or obey without being asked. The last lines
# are for tools that are not named here and keep to the usual layout.
x-obeyed: &obeyed >-
  (?isx) (^|[/\\:\s"'])
  ( \.(claude|codex|gemini|qwen|cursor|windsurf|codeium|opencode|crush|copilot|continue|aider|cline|roo|roomodes
  |kilocode|kiro|junie|amazonq|augment|trae|goose|goosehints|openhands|devin|factory|agents?|mcp)
  | (CLAUDE|AGENTS?|GEMINI|QWEN|CRUSH|WARP)(\.\w+)?\.md | SKILL\.md | copilot-instructions\.md
  | [^/\\]*\.(instructions\.md|prompt\.md|chatmode\.md|agent\.md|mdc|code-workspace|sublime-project)
  | \.(vscode(-\w+)?|idea|zed|fleet|helix|devcontainer|g?vim|g?vimrc|nvim|nvimrc|exrc|lazy\.lua|emacs|dir-locals)
  | (Code|Code\ -\ Insiders|VSCodium|Cursor|Windsurf)[/\\.\s]+(.*\.\.[/\\.\s]+)?User[/\\].*\.json
  | \.(git|gitconfig|gitmodules|githooks|hooks|husky|huskyrc|pre-commit-(config|hooks)|lintstagedrc|overcommit|simple-git-hooks)
  | \.?lefthook(-local)? | lint-staged\.config | prek\.toml
  | \.(github|gitlab|gitlab-ci|gitea|forgejo|circleci|buildkite|travis|drone|woodpecker|cirrus|teamcity|semaphore|tekton)
  | Jenkinsfile | \.?(azure-pipelines|bitbucket-pipelines|appveyor|cloudbuild|buildspec)([._-][\w-]+)?\.ya?ml
  | \.(config|tmux|profile|bash\w*|z(shrc|shenv|profile|login|logout)|mise) | mise(\.[\w-]+)*\.toml | LaunchAgents
  | \.((m?k|t?c|a)?shrc|login|logout|xinitrc|xprofile|xsession|xonshrc|rtx|pnpmfile|yarnrc|pnp) | pnpmfile\.c?js | bunfig\.toml
  | (Microsoft\.\w+_)?profile\.ps1
  | \.[\w-]*rules | \.(ai|aider|claude|cline|codeium|codex|cursor\w*|gemini|roo)(ignore|exclude)
  | \.\w[\w-]*[/\\](.*\.\.)?[/\\.]*(settings|config|hooks|rules|instructions|guidelines|commands|agents|skills|workflows)
  ) ($|[/\\:\s"'.])
x-automation: &automation >-
  (?ix) (^|/) (\.github|\.circleci|\.buildkite|CODEOWNERS|\.gitmodules|Jenkinsfile
  |(\.gitlab-ci|\.travis|azure-pipelines)\.ya?ml) ($|/)
x-powers: &powers >-
  This file decides what CI, a hook, an editor or an agent runs, or who must review. A workflow can run
  with the repository's secrets as soon as it is pushed, on any branch.
# A call does not say which branch is the default. A working branch has several words, as in fix/login.
x-shared: &shared
  name: write to a shared branch
  action: require_approval
  reason: This looks like a default or release branch. What lands there skips review, and may be deployed.
  unless:
    - {path: args.branch, op: regex, value: '^[\p{L}\d][\p{L}\p{M}\w.+@#()-]*[/_-][\p{L}\p{M}\w.+@#()/-]*[\p{L}\p{M}\w)]$'}
    - not:
        path: args.branch
        op: regex
        value: >-
          (?ix) ^(refs|heads|tags|origin)/ | ^gh-pages$ | ^v\d+[._-](\d|x) | ^v?\d+(\.(\d|x)|[._-]stable)
          | ^\d+([._-](\d+|x))+ ($ | [/_-]?(stable|lts|maint|release|branch|main|master|dev|rc|alpha|beta|hotfix|patch)(\b|[\d_]|enance))
          | ^(envs?|environments?|support|maint|maintenance|lts)/ | ^(support|maint|maintenance|lts)[_-]v?\d
          | ^(pre|non)[_-]?(prod|production|release)($|[/_-]) | ^[a-z]+[/_-](prod|production|staging|uat)$
          | ^(main|master|trunk|develop|stable|releases?|prod|production|staging|deploy)[/_-]
x-leaked: &leaked
  name: show leaked secrets
  action: require_approval
  reason: An alert can hold the leaked credential itself, which may still work.
x-gist: &gist
  name: publish a gist
  action: require_approval
  reason: Anyone with its address can read a gist, even one that is not public.
x-copilot: &copilot
  name: start a coding agent
  action: require_approval
  reason: Copilot will work in the repository at your cost, and this policy does not see what it does.
x-deleting: &deleting
  name: delete for good
  action: require_approval
  reason: GitHub cannot bring back a deleted label, comment, project item or view.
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
        reason: A file of this name usually holds credentials, and the agent would see them.
        conditions:
          - any_of:
              - {path: args.path, op: regex, value: *secret}
              - {path: args.path, op: regex, value: *client}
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
        reason: The approval is in your name and counts as a required review. With auto-merge it merges.
        conditions: [{path: args.event, op: not_in, value: [COMMENT, REQUEST_CHANGES, ""]}]
    limits: [*writes]

  create_branch: {rules: [*shared], limits: [*writes]}
  create_or_update_file:
    rules:
      - *shared
      - name: change a workflow
        action: require_approval
        reason: *powers
        conditions:
          - any_of:
              - {path: args.path, op: regex, value: *automation}
              - {path: args.path, op: regex, value: *obeyed}
              - {path: args.path, op: regex, value: *client}
      - name: change a link
        action: require_approval
        reason: This changes where a symbolic link leads, and so which file a build reads or writes.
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
        conditions:
          - any_of:
              - {path: args.files.*.path, op: regex, value: *automation}
              - {path: args.files.*.path, op: regex, value: *obeyed}
              - {path: args.files.*.path, op: regex, value: *client}
    limits: [*writes]
  delete_file:
    rules:
      - name: delete a file
        action: require_approval
        reason: This commits the deletion straight to the branch, with no review.
    limits: [*writes]
  merge_pull_request:
    rules:
      - name: merge a pull request
        action: require_approval
        reason: The changes land on the base branch and may be deployed. A merge can be reverted, but not undone.
    limits: [*writes]

  create_repository:
    rules:
      - name: create a repository
        action: require_approval
        reason: The agent can then push anything to it, and with `private` false everyone can read that.
    limits: [*writes]
  fork_repository:
    rules:
      - name: fork a repository
        action: require_approval
        reason: This copies the code to another account, and a fork of a public repository is public.
    limits: [*writes]
  create_gist: {rules: [*gist], limits: [*writes]}
  update_gist: {rules: [*gist], limits: [*writes]}
  mark_all_notifications_read:
    rules:
      - name: clear all notifications
        action: require_approval
        reason: Nothing will show which notifications you had not read.
    limits: [*writes]

  actions_run_trigger:
    rules:
      - name: control a workflow run
        action: require_approval
        reason: A run has the repository's secrets and may deploy. Cancelling can leave it half done, and deleted logs are gone.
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
