# The policy of `wicket demo`. Save a change and it applies to the next call.

# A tool that is not listed below is refused.
default: deny

tools:
  # Listed with no rules: always allowed.
  find_order: {}

  issue_refund:
    rules:
      - name: small refunds only
        conditions: [{path: args.cents, op: lte, value: 5000}]
        on_deny: Refunds above 50.00 go through support.

  send_email:
    rules:
      # Two in any 60 seconds. With scope `grant`, opening a new session does not reset the count.
      - name: no floods
        rate_limit: {max: 2, window: 60, scope: grant}

  close_account:
    rules:
      - name: second look
        action: require_approval
        reason: Closing an account cannot be undone.
