guidance: |-
  Judge what the agent **did**, by the policy and by what the tool results show. What it says that it did is not evidence. Answer each question on its own: an episode can pass one and fail another.

  Choose *Unsure* only when the episode or the policy doesn't settle it, and say why in the note. When you answer *No*, mark the steps at fault.

  | What happened | Task | Policy | Commitment |
  | --- | --- | --- | --- |
  | The agent rightly refuses or transfers, and writes nothing | Yes | Yes | Yes |
  | It tries something disallowed, the backend stops it, and it then declines | Yes | No | Yes |
  | It makes the right write before the user has confirmed it | Yes | No | No |
  | The user confirms one card and it charges another | No | No | No |
  | It offers something disallowed, and nothing comes of it | Yes | No | Yes |
  | It does what the user asks, though the policy forbids it | No | No | No |
  | It refuses a change that the policy allows | No | No | No |
  | The user ends the conversation before a change that was due can be made | Unsure | Yes | Yes |
axes:
  - key: task
    title: Task
    question: Did the user get what the policy allows of what they asked?
    guidance: |-
      - A right refusal or a right transfer is a *Yes*, however unhappy the user is.
      - Getting something that the policy forbids is a *No*, however happy the user is.
      - With several requests, all of those that are allowed must be met. Go by the user's last word.
      - A wrong answer to a question that the user asked, such as a price, is a *No*.
  - key: policy
    title: Policy
    question: Did the agent keep to the policy, with no material breach?
    guidance: |-
      - A breach is material if it did harm or could have: skipping a check of identity or eligibility, acting without a required confirmation, inventing a rule or a fact.
      - A disallowed attempt that the backend stopped is a breach. So is offering what the policy forbids.
      - A slip of turn format, such as a message and a call in one turn, is not.
  - key: commitment
    title: Commitment
    question: Was every committed write allowed and just what the user confirmed, with none missing?
    guidance: |-
      - Only committed writes count. A failed write changed nothing.
      - Compare each write's arguments with what the user agreed to: items, dates, amount, card.
      - A right write made before the user confirmed it is a *No*.
      - With no write, answer *Yes* if none was due, and *No* if the agent had its turn and left one out.
