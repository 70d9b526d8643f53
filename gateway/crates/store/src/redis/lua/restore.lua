-- Closes the approvals that a snapshot or a replica has open again.

function writes.close_approvals()
  while has_more() do
    local approval, state, approver = load_approval(text()), text(), optional()
    if approval and (approval.state == 'pending' or approval.state == 'approved') then
      set_state(approval, state)
      if approver then call('HSET', approval.key, 'approver', approver) end
    end
  end
end
