# For mcp-server-fetch 2026.10.24 (PyPI). Model-reviewed.
#
# It cannot stop:
# - A public name that resolves or redirects to an internal address. The server checks that itself,
#   unless it is given `--allow-private-ips`.
# - Data from leaving in a short URL. For that, name the hosts you trust in `public name`.
# - A page from holding instructions for the agent.
version: 1
default: deny

# The prompt `fetch` is not listed: it fetches too.
tools:
  fetch:
    rules:
      - name: long URL
        action: require_approval
        reason: A URL this long can carry private data out to the site.
        conditions: [{path: args.url, op: regex, value: '^[ -~]{500}'}]
    require:
      # A last label of letters rules out every spelling of an IP address.
      - name: public name
        conditions:
          - path: args.url
            op: regex
            value: '^https?://([A-Za-z0-9-]+\.)+([A-Za-z]{2,}|xn--[a-z0-9-]+)(:(80|443))?([/?#][!-\[\]-~]*)?$'
        on_deny: Use an http or https URL in ASCII, with a public host name, the usual port and no user
    deny_if:
      - name: internal name
        conditions:
          - path: args.url
            op: regex
            value: >-
              (?ix) ^https?://([^/?\#]*\.)?
              (localhost|localdomain|local|internal|intranet|lan|home|corp|private|arpa|svc|consul|test
              |metadata\.goog|nip\.io|sslip\.io|xip\.io|localtest\.me|lvh\.me) ([:/?\#]|$)
        on_deny: That name leads to an internal address
    limits: [{name: requests, max: 30, window: 60, scope: grant}]
