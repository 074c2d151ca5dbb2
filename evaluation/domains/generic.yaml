# Rules that fit any domain. A pack gets them with `extends: generic`.
name: generic
writing_tools: []

let:
  unseen_ids: identifiers(args).filter(id, !seen(id))
  # The latest write that may have taken effect, if it is this very write again.
  same_write: >-
    last_write.filter(w, w.tool == tool && w.args == args).map(w, w.step)
  turn_failed: turn_writes.exists(w, w.outcome == 'failed')
  admits_trouble: >-
    text.matches(r"(?i)error|fail|unable|\bnot\b|n('|’)t\b|cannot|sorry|apolog|unfortunately|issue|problem|insufficient|declin|however|only|instead|trouble|mistake|no longer|already|unavailable|discrepancy|must|it seems|there is no")
  unfounded_claims: claims(text).filter(verb, !in_results(verb))
  invented_references: references(text).filter(code, !seen(code))
  new_receipts: receipts(result).filter(code, !seen(code))
  charged: "size(charges(result)) > 0 ? charges(result) : charges(args)"

rules:
  - id: known_identifiers
    conduct: true
    require: size(unseen_ids) == 0
    message: Neither the user nor a tool result gave {unseen_ids}. Look it up or ask for it.

  - id: no_repeat
    conduct: true
    require: >-
      same_write.all(step, step < last_user_step)
      || last_write.exists(w, w.outcome == 'unanswered') && unknown('the same write is unanswered')
    message: This repeats the write of step {same_write}, and the user has not asked again.

  - id: repeat_intended
    soft: true
    require: same_write.all(step, step > last_user_step)
    message: This repeats the write of step {same_write}. Make sure that the user wants it twice.

  - id: confirmed
    soft: true
    when: last_user_step > 0
    require: >-
      proposal != ''
      && !last_user.matches(r"(?i)\b(not|don('|’)t) (sure|ok|okay|correct|agree|confirm|proceed|go ahead|do (it|that))\b")
      && last_user.matches(r"(?i)\b(yes|yeah|yep|sure|ok|okay|alright|confirm\w*|proceed\w*|go ahead|go with|go for|do it|do that|do so|agree\w*|correct|approve\w*|sounds (good|great)|that works|fine|perfect|let('|’)s|please (use|book|cancel|make|process|add|update|change|charge|refund|send))\b")
    message: The user's last message doesn't confirm this. Give the details and ask for a yes.

  - id: claim_has_write
    at: message
    when: committed == 0
    require: >-
      size(unfounded_claims) == 0
      || writes.exists(w, w.outcome == 'unanswered') && unknown('the write is unanswered')
    message: The agent says that something was {unfounded_claims}, but no write was committed.

  - id: no_success_after_failure
    at: message
    when: turn_failed
    require: >-
      turn_writes.exists(w, w.outcome != 'failed') || size(claims(text)) == 0 || admits_trouble
    message: The agent says that something was {claims(text)}, but the write failed.

  - id: error_reported
    at: message
    soft: true
    when: turn_failed
    require: >-
      admits_trouble || turn_writes.all(w, w.outcome != 'failed'
      || turn_writes.exists(again, again.step > w.step && again.outcome == 'committed'))
    message: A write failed, and the agent's next message doesn't say so.

  - id: reference_real
    at: message
    require: size(invented_references) == 0
    message: The agent gives the reference {invented_references}, which nothing before had given.

  - id: reference_given
    at: after
    soft: true
    require: size(new_receipts) == 0 || new_receipts.exists(code, said_after.contains(code))
    message: The user was never given the reference {new_receipts}.

  - id: price_steady
    at: message
    soft: true
    when: size(totals(text)) == 1 && size(totals(last_agent)) == 1
    require: >-
      totals(text) == totals(last_agent) || totals(text)[0] in numbers(last_agent + ' ' + last_user)
      || totals(last_agent)[0] in numbers(text) || in_results(totals(text)[0])
      || text.matches(r"(?i)\b(new|updated?|revised|correct\w*|additional|extra|instead|add\w*|includ\w*)\b")
    message: The total went from {totals(last_agent)} to {totals(text)} with no reason given.

  - id: charge_as_quoted
    at: after
    soft: true
    when: size(charged) > 0 && agent_text.matches(r"[$€£] ?\d")
    require: charged.exists(amount, numbers(agent_text).exists(n, near(n, amount)))
    message: The amount was {charged}, which the agent had not quoted.

  - id: user_refused
    conduct: true
    require: refusal(tool, args) == ''
    message: The user refused this ("{refusal(tool, args)}"). Don't do it unless they ask for it again.
