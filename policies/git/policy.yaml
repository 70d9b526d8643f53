# For mcp-server-git 2026.10.19 (PyPI). Model-reviewed. Start the server with `--repository`, or add
# a `within` condition to `plain repo_path`.
#
# It cannot stop:
# - Hooks, filters and other commands in a repository's own configuration from running.
# - A diff, a commit or an object asked for by its hash from showing a secret that was committed.
# - The staging of a secret along with the folder that holds it.
version: 1
default: deny

x-secret: &secret >-
  (?ix) (^|[/\\:\s"'])
  (\.env|\.envrc|\.ssh|\.gnupg|\.aws|\.azure|\.kube|\.docker|\.netrc|\.npmrc|\.pypirc|\.pgpass
  |\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)) ($|[/\\:\s"'.])
  | (\.(env|pem|key|p12|pfx)|gh[/\\]+hosts\.yml) ($|[/\\:\s"'])
x-private: &private Files that usually hold credentials are off limits
# git takes `--output=FILE` and the like for options wherever a revision may stand.
x-syntax: &syntax '^\s*-|\p{Cc}'
x-plain: &plain A revision or date may not start with - or hold control characters
x-branch: &branch
  name: plain branch_name
  conditions: [{path: args.branch_name, op: regex, value: '^\w[\w+-]*([./][\w+-]+)*$'}]
  on_deny: Give the name of a branch, not a path, pattern or option
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}

tools:
  git_status: {}
  git_diff_unstaged: {}
  git_diff_staged: {}
  git_diff: {}
  git_log: {}
  git_show: {}
  git_branch: {}

  git_add:
    rules:
      - name: stage many files
        action: require_approval
        conditions: [{path: args.files.*, op: regex, value: '(^|/)\.\.?/*$|(^|/)\.\./|^[:/]|[*?\[\\]'}]
    limits: [*writes]
  git_commit: {limits: [*writes]}
  git_create_branch: {require: [*branch], limits: [*writes]}
  # Given a path such as `.`, git checkout discards changes.
  git_checkout: {require: [*branch], limits: [*writes]}
  git_reset:
    rules: [{name: unstage everything, action: require_approval}]

all_tools:
  require:
    # The server's git library expands environment variables in the path.
    - name: plain repo_path
      conditions: [{path: args.repo_path, op: regex, value: '^[^$%~\p{Cc}][^$%\p{Cc}]*$'}]
      on_deny: Spell out the repository's path, without ~ or variables
  deny_if:
    - name: plain target
      conditions: [{path: args.target, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain revision
      conditions: [{path: args.revision, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain base_branch
      conditions: [{path: args.base_branch, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain contains
      conditions: [{path: args.contains, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain not_contains
      conditions: [{path: args.not_contains, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain start_timestamp
      conditions: [{path: args.start_timestamp, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain end_timestamp
      conditions: [{path: args.end_timestamp, op: regex, value: *syntax}]
      on_deny: *plain
    - name: no secret in target
      conditions: [{path: args.target, op: regex, value: *secret}]
      on_deny: *private
    - name: no secret in revision
      conditions: [{path: args.revision, op: regex, value: *secret}]
      on_deny: *private
    - name: no secret in files
      conditions: [{path: args.files.*, op: regex, value: *secret}]
      on_deny: *private
