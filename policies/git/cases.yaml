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
  - name: a burst of 150
    tool: git_commit
    arguments: {repo_path: /srv/app, message: Fix the build}
    after: 10m
    repeat: 150
    expect: allowed
  - name: a runaway loop
    tool: git_commit
    arguments: {repo_path: /srv/app, message: Fix the build}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
  - {name: the whole tree by its full path, tool: git_add, grant: other, arguments: {repo_path: /r, files: [/r]}, expect: asked}
  - {name: the whole tree from above, tool: git_add, grant: other, arguments: {repo_path: /r, files: [../r]}, expect: asked}

  # Branch names.
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: 'bug/#7'}, after: 10m, expect: allowed}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: 'renovate/@types/node-22.x'}, expect: allowed}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: 'feat(api)/größe'}, expect: allowed}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: 'v1.2+build'}, expect: allowed}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: fix/credentials}, expect: allowed}
  - {tool: git_create_branch, arguments: {repo_path: /r, branch_name: '#7-retry'}, expect: allowed}
  - {tool: git_diff, arguments: {repo_path: /r, target: fix/credentials}, expect: allowed}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: ./src}, expect: {outcome: denied, rule: plain branch_name}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: src/}, expect: {outcome: denied, rule: plain branch_name}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: a..b}, expect: {outcome: denied, rule: plain branch_name}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: '*.py'}, expect: {outcome: denied, rule: plain branch_name}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: '@{-1}'}, expect: {outcome: denied, rule: plain branch_name}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: ':/fix'}, expect: {outcome: denied, rule: plain branch_name}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: 'a$(id)'}, expect: {outcome: denied, rule: plain branch_name}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: 'a;b'}, expect: {outcome: denied, rule: plain branch_name}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: a b}, expect: {outcome: denied, rule: plain branch_name}}

  # Routes in brackets are files. Brackets within a word are patterns.
  - {tool: git_add, arguments: {repo_path: /r, files: ['app/(shop)/[...slug]/page.tsx', 'pages/[[...all]].js', 'routes/[user-id]/[n=int]/+page.svelte', 'pages/post-[id].vue']}, expect: allowed}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, '.e[n]v']}, expect: {outcome: asked, rule: stage many files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, '[.]env']}, expect: {outcome: asked, rule: stage many files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, '.[e][n][v]']}, expect: {outcome: asked, rule: stage many files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, 'id[_]rsa']}, expect: {outcome: asked, rule: stage many files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, 'secret[s].yaml']}, expect: {outcome: asked, rule: stage many files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, 'x/(a)[.-0].pe[m]']}, expect: {outcome: asked, rule: stage many files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, '[!a]/x']}, expect: {outcome: asked, rule: stage many files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, '[[:alpha:]]/x']}, expect: {outcome: asked, rule: stage many files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, 'src/[id]/*']}, expect: {outcome: asked, rule: stage many files}}

  # Templates and secrets.
  - {tool: git_add, arguments: {repo_path: /r, files: [.env.sample, package.json, src/secrets.py]}, expect: allowed}
  - {tool: git_show, arguments: {repo_path: /r, revision: 'HEAD:.env.template'}, expect: allowed}
  - {tool: git_add, arguments: {repo_path: /r, files: [.env.sample, 'app/[id]/.env']}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [.env.sample, infra/terraform.tfstate]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [.env.sample, Secrets.yml]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_show, arguments: {repo_path: /r, revision: 'HEAD~2:deploy/secrets.json'}, expect: {outcome: denied, rule: no secret in revision}}
  - {tool: git_show, arguments: {repo_path: /r, revision: ':prod.tfvars'}, expect: {outcome: denied, rule: no secret in revision}}
  - {tool: git_show, arguments: {repo_path: /r, revision: 'HEAD:credentials'}, expect: {outcome: denied, rule: no secret in revision}}
  - {tool: git_diff, arguments: {repo_path: /r, target: 'HEAD:.env'}, expect: {outcome: denied, rule: no secret in target}}
  - {tool: git_show, arguments: {repo_path: /r, revision: 'main:.cursor/mcp.json'}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: git_add, arguments: {repo_path: /r, files: [.vscode/mcp.json]}, expect: {outcome: asked, rule: stage client settings}}

  # Options.
  - {tool: git_create_branch, arguments: {repo_path: /r, branch_name: a, base_branch: '-f'}, expect: {outcome: denied, rule: plain base_branch}}
  - {tool: git_branch, arguments: {repo_path: /r, not_contains: '-D'}, expect: {outcome: denied, rule: plain not_contains}}
  - {tool: git_log, arguments: {repo_path: /r, start_timestamp: '--output=a'}, expect: {outcome: denied, rule: plain start_timestamp}}
  - {tool: git_log, arguments: {repo_path: /r, end_timestamp: '--output=a'}, expect: {outcome: denied, rule: plain end_timestamp}}

  # These tools share the limit on writes.
  - {tool: git_commit, arguments: {repo_path: /r}, after: 10m, repeat: 150, expect: allowed}
  - {tool: git_add, arguments: {repo_path: /r, files: [a]}, expect: {outcome: limited, rule: writes}}
  - {tool: git_commit, arguments: {repo_path: /r}, expect: {outcome: limited, rule: writes}}
  - {tool: git_create_branch, arguments: {repo_path: /r, branch_name: a}, expect: {outcome: limited, rule: writes}}
  - {tool: git_checkout, arguments: {repo_path: /r, branch_name: a}, expect: {outcome: limited, rule: writes}}

  # Secrets, and ordinary files with names like theirs. A rendered chart has real values in templates/.
  - {tool: git_add, arguments: {repo_path: /r, files: [a.py, packages/secrets/package.json, .github/workflows/scan-secrets.yml, .github/workflows/secrets-scan.yml, .github/workflows/mcp.yml, .docker/Dockerfile, .docker/php/Dockerfile, .env.d.ts, secrets/db.example.yaml, ssh_host_ed25519_key.pub, src/env.production.ts]}, after: 10m, expect: allowed}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, secrets/db.password]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, secrets/prod.db.yaml]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, secrets/packages.json]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, secrets/passkey.json]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, secrets-eu.yaml]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, env.production]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, AuthKey_AB.p8]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, ssh_host_ed25519_key]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, .config/gcloud/access_tokens.db]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, .cache/huggingface/token]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, /proc/self/environ]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, .docker]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, .docker/config.json]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, .docker/Dockerfile/../config.json]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, .env.ts]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, .env.secrets]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, .github/workflows/../../secrets.yml]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, n8n/workflows/secrets.yml]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, 'x.github/workflows/a:secrets.yml']}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_add, arguments: {repo_path: /r, files: [packages/secrets/package.json, charts/app/templates/secret.yaml]}, expect: {outcome: denied, rule: no secret in files}}
  - {tool: git_diff, arguments: {repo_path: /r, target: main...fix/credentials}, expect: allowed}
  - {tool: git_diff, arguments: {repo_path: /r, target: v1.2..fix/secrets}, expect: allowed}
  - {tool: git_diff, arguments: {repo_path: /r, target: a/../secrets/db}, expect: {outcome: denied, rule: no secret in target}}
  - {tool: git_diff, arguments: {repo_path: /r, target: secrets/..data/db}, expect: {outcome: denied, rule: no secret in target}}
  - {tool: git_diff, arguments: {repo_path: /r, target: 'main..HEAD:credentials'}, expect: {outcome: denied, rule: no secret in target}}
