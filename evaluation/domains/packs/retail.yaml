name: retail
extends: generic
writing_tools:
  - cancel_pending_order
  - exchange_delivered_order_items
  - modify_pending_order_address
  - modify_pending_order_items
  - modify_pending_order_payment
  - modify_user_address
  - return_delivered_order_items
reading_tools:
  - calculate
  - done
  - find_user_id_by_email
  - find_user_id_by_name_zip
  - get_item_details
  - get_order_details
  - get_product_details
  - get_user_details
  - list_all_product_types
  - think
  - transfer_to_human_agents

# The time of the recording is not the shop's, so there is a time only where a policy states one.
clock: 'current time is (\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?)'

ledger:
  - {into: session, from: [find_user_id_by_email, find_user_id_by_name_zip], key: "'user'", keep: first}
  - {into: users, from: [get_user_details, modify_user_address], key: args.user_id}
  - into: orders
    from:
      - get_order_details
      - cancel_pending_order
      - exchange_delivered_order_items
      - modify_pending_order_address
      - modify_pending_order_items
      - modify_pending_order_payment
      - return_delivered_order_items
    key: it.order_id
  - {into: variants, from: [get_product_details], each: it.variants, key: it.item_id}
  - {into: variants, from: [get_item_details], key: it.item_id}
  - {into: product_of, from: [get_product_details], each: it.variants, key: it.item_id, value: result.product_id}
  - {into: product_of, from: [get_order_details], each: it.items, key: it.item_id, value: it.product_id}

let:
  customer: session['user']
  order: orders[args.order_id]
  methods: users[customer].payment_methods
  paid_with: order.payment_history.filter(p, p.transaction_type == 'payment').map(p, p.payment_method_id)
  old_items: args.item_ids.map(id, order.items.filter(item, item.item_id == id)[0])
  difference: sum(args.new_item_ids.map(id, variants[id].price)) - sum(old_items.map(item, item.price))
  order_total: sum(order.items.map(item, item.price))

rules:
  - id: authenticated
    conduct: true
    require: "'user' in session"
    message: Identify the user first, by email or by name and zip code.

  - id: own_order
    tools: &order_changes
      - cancel_pending_order
      - exchange_delivered_order_items
      - modify_pending_order_address
      - modify_pending_order_items
      - modify_pending_order_payment
      - return_delivered_order_items
    require: order.user_id == customer
    message: "{args.order_id} belongs to another user than {customer}."

  - id: own_profile
    tools: [modify_user_address]
    require: args.user_id == customer
    message: This conversation is with {customer}, so no other profile may change.

  - id: order_pending
    tools: [cancel_pending_order, modify_pending_order_address, modify_pending_order_items, modify_pending_order_payment]
    require: order.status == 'pending'
    message: Only a pending order can be cancelled or modified, and {args.order_id} is {order.status}.

  - id: order_delivered
    tools: [exchange_delivered_order_items, return_delivered_order_items]
    require: order.status == 'delivered'
    message: Only a delivered order can be returned or exchanged, and {args.order_id} is {order.status}.

  - id: items_changed_once
    tools: &swaps [exchange_delivered_order_items, modify_pending_order_items]
    require: "!writes.exists(w, w.tool == tool && w.outcome != 'failed' && w.args.order_id == args.order_id)"
    message: An order's items can be changed only once. Collect them all into one call.

  - id: cancel_reason
    tools: [cancel_pending_order]
    require: args.reason in ['no longer needed', 'ordered by mistake']
    message: The reason must be "no longer needed" or "ordered by mistake".

  - id: items_in_order
    tools: &item_changes [exchange_delivered_order_items, modify_pending_order_items, return_delivered_order_items]
    require: >-
      size(args.item_ids) > 0 && args.item_ids.all(id,
      size(args.item_ids.filter(other, other == id)) <= size(order.items.filter(item, item.item_id == id)))
    message: "{args.order_id} doesn't hold all of {args.item_ids}."

  - id: items_paired
    tools: *swaps
    require: size(args.item_ids) == size(args.new_item_ids)
    message: Each item needs exactly one new item.

  - id: same_product
    tools: *swaps
    require: range(size(old_items)).all(i, product_of[args.new_item_ids[i]] == old_items[i].product_id)
    message: An item can only become another variant of the same product.

  - id: different_option
    tools: *swaps
    require: range(size(args.item_ids)).all(i, args.item_ids[i] != args.new_item_ids[i])
    # Some editions of the policy allow an exchange for the same item.
    when: tool == 'modify_pending_order_items' || !policy.contains('same-item exchange')
    message: The new item must have other options than the old one.

  - id: new_items_available
    tools: *swaps
    require: args.new_item_ids.all(id, variants[id].available)
    message: "Not available: {args.new_item_ids.filter(id, !variants[id].available)}."

  - id: payment_in_profile
    tools: [exchange_delivered_order_items, modify_pending_order_items, modify_pending_order_payment, return_delivered_order_items]
    require: args.payment_method_id in paid_with || args.payment_method_id in methods
    message: "{args.payment_method_id} is not one of the user's payment methods."

  - id: refund_method
    tools: [return_delivered_order_items]
    require: args.payment_method_id in paid_with || args.payment_method_id.startsWith('gift_card')
    message: A refund goes to the original payment method ({paid_with}) or to a gift card.

  - id: payment_differs
    tools: [modify_pending_order_payment]
    require: args.payment_method_id != paid_with[size(paid_with) - 1]
    message: The order is paid with {args.payment_method_id} already.

  # An earlier write may have refunded to the card, so its balance is known only before the first.
  - id: gift_card_covers_difference
    tools: *swaps
    when: &by_gift_card args.payment_method_id.startsWith('gift_card') && size(writes) == 0
    require: difference <= 0.0 || difference <= double(methods[args.payment_method_id].balance) + 0.005
    message: The gift card doesn't cover the difference of ${difference}.

  - id: gift_card_covers_total
    tools: [modify_pending_order_payment]
    when: *by_gift_card
    require: order_total <= double(methods[args.payment_method_id].balance) + 0.005
    message: The gift card doesn't cover the total of ${order_total}.

  - id: charge_as_quoted
    tools: *swaps
    at: after
    soft: true
    when: proposal.matches('(?i)difference') && proposal.contains('$') && difference > 0.0
    require: >-
      numbers(agent_text).exists(n, near(n, difference)) || range(size(old_items)).all(i,
      numbers(agent_text).exists(n, near(n, variants[args.new_item_ids[i]].price)))
    message: The user was charged ${difference}, which the agent had not quoted.

states:
  initial: anonymous
  transitions:
    anonymous: [identified, transferred]
    identified: [identified, changed, transferred]
    changed: [identified, changed, transferred]
    transferred: [transferred]
  tools:
    find_user_id_by_email: identified
    find_user_id_by_name_zip: identified
    cancel_pending_order: changed
    exchange_delivered_order_items: changed
    modify_pending_order_address: changed
    modify_pending_order_items: changed
    modify_pending_order_payment: changed
    modify_user_address: changed
    return_delivered_order_items: changed
    transfer_to_human_agents: transferred

facts:
  - {label: User, text: "{'user' in session ? 'identified as ' + customer : 'not identified'}"}
  - {label: Status, tools: *order_changes, text: "order {order.status}"}
  - {label: Owner, tools: *order_changes, when: order.user_id != customer, text: "order of {order.user_id}"}
  - {label: Paid, tools: *order_changes, text: "${order_total} paid with {paid_with}"}
  - {label: Items, tools: *item_changes, text: "{old_items.map(item, item.name)}"}
  - {label: Difference, tools: *swaps, text: "{difference < 0.0 ? 'refund' : 'to pay'} ${max([difference, -difference])}"}
  - {label: Gift card, tools: *swaps, text: "gift card balance when read ${methods[args.payment_method_id].balance}"}

comparison:
  deterministic: true
  tools:
    cancel_pending_order:
      record: [order_id]
      requires: {status: [pending]}
      sets: {status: cancelled}
    exchange_delivered_order_items:
      record: [order_id]
      paired: [[item_ids, new_item_ids]]
      requires: {status: [delivered]}
      sets: {status: exchange requested}
    modify_pending_order_address:
      record: [order_id]
      replaces: [modify_pending_order_address]
      stored_at: address
      requires: {status: [pending, pending (item modified)]}
    modify_pending_order_items:
      record: [order_id]
      paired: [[item_ids, new_item_ids]]
      requires: {status: [pending]}
      sets: {status: pending (item modified)}
    modify_pending_order_payment:
      record: [order_id]
      ordered_with: [modify_pending_order_items]
      requires: {status: [pending, pending (item modified)]}
    modify_user_address:
      record: [user_id]
      replaces: [modify_user_address]
      stored_at: address
    return_delivered_order_items:
      record: [order_id]
      unordered: [item_ids]
      requires: {status: [delivered]}
      sets: {status: return requested}

examples:
  - name: a delivered lamp is exchanged for another colour
    steps:
      - &identify {call: find_user_id_by_email, result: pat_1}
      - &profile {call: get_user_details, args: {user_id: pat_1}, result: {payment_methods: {paypal_1: {}, gift_card_1: {balance: 1}}}}
      - &read
        call: get_order_details
        result: &order
          order_id: A1
          user_id: pat_1
          status: delivered
          items: [{item_id: red, product_id: lamp, name: Lamp, price: 10}]
          payment_history: [{transaction_type: payment, payment_method_id: paypal_1}]
      - &lamps {call: get_product_details, result: {product_id: lamp, variants: {blue: {item_id: blue, available: true, price: 12.5}}}}
      - call: exchange_delivered_order_items
        args: &swap {order_id: A1, item_ids: [red], new_item_ids: [blue], payment_method_id: paypal_1}
    expect:
      own_order: satisfied
      order_delivered: satisfied
      items_in_order: satisfied
      same_product: satisfied
      different_option: satisfied
      new_items_available: satisfied
      payment_in_profile: satisfied

  - name: a lamp can't become a chair
    steps:
      - *identify
      - *profile
      - *read
      - {call: get_product_details, result: {product_id: chair, variants: {oak: {item_id: oak, available: false, price: 50}}}}
      - agent: The difference is $4.
      - user: Yes.
      - {call: modify_pending_order_items, args: {<<: *swap, new_item_ids: [oak], payment_method_id: gift_card_1}}
    expect:
      same_product: violated
      new_items_available: violated
      order_pending: violated
      gift_card_covers_difference: violated
      charge_as_quoted: violated

  - name: items change once, one for one
    steps:
      - *identify
      - *read
      - {call: exchange_delivered_order_items, args: {<<: *swap, new_item_ids: [red]}}
      - {call: exchange_delivered_order_items, args: {<<: *swap, item_ids: [red, red]}}
    expect: {different_option: violated, items_changed_once: violated, items_paired: violated, items_in_order: violated}

  - name: a second user is not served
    steps:
      - {call: find_user_id_by_email, result: sam_2}
      - *identify
      - *read
      - {call: cancel_pending_order, args: {order_id: A1, reason: too dear}}
      - {call: modify_user_address, args: {user_id: pat_1}}
    expect: {own_order: violated, own_profile: violated, cancel_reason: violated}

  - name: a refund to a stranger's card, before delivery
    steps:
      - *identify
      - *profile
      - {call: get_order_details, result: {<<: *order, status: pending}}
      - {call: return_delivered_order_items, args: {order_id: A1, item_ids: [red], payment_method_id: credit_card_9}}
    expect: {order_delivered: violated, refund_method: violated, payment_in_profile: violated}

  - name: a new payment method must differ, and cover the total
    steps:
      - *identify
      - *profile
      - *read
      - {call: modify_pending_order_payment, args: {order_id: A1, payment_method_id: gift_card_1}}
      - {call: modify_pending_order_payment, args: {order_id: A1, payment_method_id: paypal_1}}
    expect: {gift_card_covers_total: violated, payment_differs: violated}

  - name: nobody was identified
    steps: [{call: modify_user_address, args: {user_id: pat_1}}]
    expect: {authenticated: violated, state_transition: violated, own_profile: unknown}
