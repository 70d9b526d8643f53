# For @playwright/mcp 0.0.86 (npm) with its default tools. Model-reviewed. Start the server with
# `--isolated`, so that the browser is signed in nowhere.
#
# It cannot stop:
# - A link, redirect, script or DNS answer from leading the browser to an internal address.
# - A click or keystroke from buying, sending or deleting on a site where the browser is signed in.
# - A page from holding instructions for the agent, or data from leaving in a form or a short URL.
version: 1
default: deny

# This one runs code in the server's own process.
hide: [browser_run_code_unsafe]

x-actions: &actions {name: actions, counter: actions, max: 60, window: 60, scope: grant}
x-commands: &commands {name: commands, counter: commands, max: 10, window: 60, scope: grant}
x-uploading: &uploading
  name: give local files to a page
  action: require_approval
  reason: The page gets these files from this machine, and can send them anywhere.
  conditions: [{path: args.paths, op: exists, value: true}]

tools:
  browser_snapshot: {}
  browser_find: {}
  browser_take_screenshot: {}
  browser_console_messages: {}
  browser_network_requests: {}
  browser_wait_for: {}
  browser_network_request:
    rules:
      - name: show headers and bodies
        action: require_approval
        reason: Headers and bodies can show cookies, tokens and passwords to the agent.

  browser_navigate:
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
  browser_tabs:
    deny_if:
      - name: one way to navigate
        conditions: [{path: args.url, op: exists, value: true}]
        on_deny: Open an empty tab, then use browser_navigate
    limits: [*actions]
  browser_navigate_back: {limits: [*actions]}
  browser_click: {limits: [*actions]}
  browser_hover: {limits: [*actions]}
  browser_drag: {limits: [*actions]}
  browser_type: {limits: [*actions]}
  browser_press_key: {limits: [*actions]}
  browser_fill_form: {limits: [*actions]}
  browser_select_option: {limits: [*actions]}
  browser_handle_dialog: {limits: [*actions]}
  browser_resize: {limits: [*actions]}
  browser_emulate_media: {limits: [*actions]}
  browser_close: {limits: [*actions]}
  browser_file_upload: {rules: [*uploading], limits: [*actions]}
  browser_drop: {rules: [*uploading], limits: [*actions]}

  browser_evaluate:
    rules:
      - name: run a script in the page
        action: require_approval
        reason: The script can read and send whatever the page can, and act as whoever is signed in.
    limits: [*commands]

all_tools:
  deny_if:
    # With this argument, tools that read can overwrite a file in the workspace.
    - name: no chosen file
      conditions: [{path: args.filename, op: exists, value: true}]
      on_deny: Leave out `filename`
