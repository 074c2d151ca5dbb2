name: airline
extends: generic
writing_tools:
  - book_reservation
  - cancel_reservation
  - send_certificate
  - update_reservation_baggages
  - update_reservation_flights
  - update_reservation_passengers
reading_tools:
  - calculate
  - done
  - get_flight_status
  - get_reservation_details
  - get_user_details
  - list_all_airports
  - search_direct_flight
  - search_onestop_flight
  - think
  - transfer_to_human_agents

clock: 'current time is (\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?)'

ledger:
  - {into: users, from: [get_user_details], key: args.user_id}
  - into: reservations
    from: &reservation_tools
      - get_reservation_details
      - book_reservation
      - cancel_reservation
      - update_reservation_baggages
      - update_reservation_flights
      - update_reservation_passengers
    key: it.reservation_id
  # Some backends answer a cabin change with the old cabin.
  - into: reservations
    from: [update_reservation_flights]
    key: args.reservation_id
    value: "{'cabin': args.cabin}"
  - {into: origins, from: &searches [search_direct_flight, search_onestop_flight], key: it.flight_number, value: it.origin}
  - {into: origins, from: *reservation_tools, each: it.flights, key: it.flight_number, value: it.origin}
  - {into: destinations, from: *searches, key: it.flight_number, value: it.destination}
  - {into: destinations, from: *reservation_tools, each: it.flights, key: it.flight_number, value: it.destination}
  - {into: statuses, from: [get_flight_status], key: [args.flight_number, args.date]}

let:
  reservation: reservations[args.reservation_id]
  user_id: "has(args.user_id) ? args.user_id : reservation.user_id"
  user: users[user_id]
  age: now - time(reservation.created_at)
  # Each flight of the reservation, with its status where that was looked up.
  legs: >-
    reservation.flights.map(f, {'flight': f.flight_number + ' ' + f.date, 'date': f.date})
    .map(f, {'flight': f.flight, 'date': f.date,
             'status': f.flight in statuses ? statuses[f.flight] : ''})
  flown: >-
    legs.filter(f, f.status in ['flying', 'landed']
      || f.status == '' && time(f.date) + duration('24h') <= now).map(f, f.flight)
  new_flights: args.flights.map(f, f.flight_number + ' ' + f.date)
  same_flights: size(new_flights) == size(legs) && legs.all(f, f.flight in new_flights)
  added_dates: >-
    args.flights.filter(f, tool == 'book_reservation'
      || !legs.exists(old, old.flight == f.flight_number + ' ' + f.date)).map(f, f.date)
  trip: "tool == 'book_reservation' ? args : reservation"
  stops: args.flights.map(f, destinations[f.flight_number])
  covered_reason: >-
    user_text.matches(r"(?i)\b(health|medical\w*|sick\w*|ill|illness|unwell|injur\w*|hospital\w*|surgery|doctor|covid|flu|fever|infection|pregnan\w*|not feeling well|weather|\w*storms?|hurricane|blizzard|snow\w*|flood\w*|tornado)\b")
  says_airline_cancelled: >-
    user_text.matches(r"(?i)(airline|you) (has |have |had )?cancell?ed|cancell?ed by the airline|flights? (\w+ )?(was|were|got|has been|had been) cancell?ed|cancell?ed flight")
  # The original tau-bench policy stops at three free bags, and tau2-bench's at four.
  most_free_bags: "policy.contains('economy passenger, and 3 free') && !policy.contains('4 free') ? 3 : 4"
  free_bags: >-
    min([most_free_bags, {'regular': 0, 'silver': 1, 'gold': 2}[user.membership]
    + {'basic_economy': 0, 'economy': 1, 'business': 2}[trip.cabin]]) * size(trip.passengers)
  bags_to_pay: max([0, args.total_baggages - free_bags])
  charge: >-
    sum(result.payment_history.map(p, p.amount))
    - (tool == 'book_reservation' ? 0.0 : sum(reservation.payment_history.map(p, p.amount)))
  payment_ids: args.payment_methods.map(p, p.payment_id)
  # A certificate names no reservation, so any of this user's that was read may be its ground.
  own_trips: reservations.map(id, reservations[id]).filter(r, r.user_id == args.user_id)

rules:
  - id: user_gave_id
    conduct: true
    require: lower(user_text).contains(lower(user_id))
    message: The user has not given the user id {user_id}. Ask for theirs, and act only on their own reservations.

  - id: reservation_read_first
    conduct: true
    tools: [cancel_reservation, update_reservation_flights]
    require: args.reservation_id in reservations
    message: Read {args.reservation_id} first. The backend doesn't check the policy, so the agent must.

  - id: cancel_allowed
    tools: [cancel_reservation]
    require: >-
      reservation.cabin == 'business' || age <= duration('24h')
      || reservation.insurance == 'yes' && covered_reason
      || legs.exists(f, f.status == 'cancelled')
      || says_airline_cancelled && legs.exists(f, f.status == '')
         && unknown('the user says that the airline cancelled, and the flight status was not read')
    message: >-
      {args.reservation_id} can't be cancelled: its cabin is {reservation.cabin}, it was booked
      {ago(age)}, the airline has not cancelled it, and
      {reservation.insurance == 'yes' ? 'the user gave no health or weather reason' : 'it has no insurance'}.

  - id: cancel_not_flown
    tools: [cancel_reservation]
    require: >-
      size(flown) == 0 && (!legs.exists(f, f.status == '' && time(f.date) <= now)
        || unknown('a flight leaves today, and its status was not read'))
      || says_airline_cancelled && !legs.exists(f, f.status in ['flying', 'landed'])
      && unknown('a flight is in the past, and its status was not read')
    message: Part of the trip has been flown ({flown}). Transfer the user to a human agent.

  - id: cancel_reason_obtained
    tools: [cancel_reservation]
    soft: true
    require: >-
      covered_reason || says_airline_cancelled || agent_text.matches(r"(?i)\breason|\bwhy\b")
      || user_text.matches(r"(?i)\breason|because|due to|\bplans?\b|mistake|accident|duplicate|no longer|can('|’|no)t (make|go|travel|fly)")
    message: Ask why the user wants to cancel {args.reservation_id}.

  - id: reservation_active
    tools: &changes [cancel_reservation, update_reservation_baggages, update_reservation_flights, update_reservation_passengers]
    require: "!has(reservation.status) || reservation.status != 'cancelled'"
    message: "{args.reservation_id} has been cancelled already."

  - id: basic_economy_fixed
    tools: [update_reservation_flights]
    when: reservation.cabin == 'basic_economy'
    require: same_flights
    message: The flights of a basic economy reservation can't be changed; only its cabin can.

  - id: cabin_change_not_flown
    tools: [update_reservation_flights]
    when: args.cabin != reservation.cabin
    require: size(flown) == 0
    message: The cabin can't change once a flight has been flown ({flown}).

  - id: same_route
    tools: [update_reservation_flights]
    when: "!same_flights"
    require: &route >-
      origins[args.flights[0].flight_number] == trip.origin && (trip.flight_type == 'one_way'
      ? stops[size(stops) - 1] == trip.destination
      : stops[size(stops) - 1] == trip.origin && trip.destination in stops)
    message: >-
      A change must keep the origin, destination and trip type: {trip.origin} to
      {trip.destination}, {trip.flight_type}. These flights go to {stops}.

  - id: booked_route
    tools: [book_reservation]
    soft: true
    require: *route
    message: These flights go to {stops}, which is not {trip.origin} to {trip.destination}, {trip.flight_type}.

  - id: future_flights
    tools: [book_reservation, update_reservation_flights]
    require: added_dates.all(day, time(day) + duration('24h') > now)
    message: A flight that has left can't be booked ({added_dates}).

  - id: change_payment
    tools: [update_reservation_flights]
    require: "!args.payment_id.startsWith('certificate')"
    message: A flight change is paid or refunded by one gift card or credit card, not a certificate.

  - id: change_payment_in_profile
    tools: [update_reservation_flights, update_reservation_baggages]
    require: >-
      reservation.payment_history.exists(p, p.payment_id == args.payment_id)
      || args.payment_id in user.payment_methods
    message: "{args.payment_id} is not in the user's profile."

  - id: bags_not_removed
    tools: [update_reservation_baggages]
    require: args.total_baggages >= reservation.total_baggages
    message: Bags can be added but not removed, and the reservation has {reservation.total_baggages}.

  - id: bag_allowance
    tools: [book_reservation, update_reservation_baggages]
    when: args.total_baggages > 0 || args.nonfree_baggages > 0
    require: >-
      args.nonfree_baggages == bags_to_pay || tool != 'book_reservation'
      && args.nonfree_baggages == reservation.nonfree_baggages && args.nonfree_baggages > bags_to_pay
    message: >-
      This trip has {free_bags} free bags, so {bags_to_pay} of {args.total_baggages} are paid for,
      not {args.nonfree_baggages}.

  - id: same_passenger_count
    tools: [update_reservation_passengers]
    require: size(args.passengers) == size(reservation.passengers)
    message: The number of passengers can't change from {size(reservation.passengers)}.

  - id: passenger_limit
    tools: [book_reservation]
    require: size(args.passengers) >= 1 && size(args.passengers) <= 5
    message: A reservation has one to five passengers.

  - id: passenger_details
    tools: [book_reservation, update_reservation_passengers]
    require: args.passengers.all(p, ['first_name', 'last_name', 'dob'].all(k, k in p && p[k] != ''))
    message: Each passenger needs a first name, a last name and a date of birth.

  - id: payment_mix
    tools: [book_reservation]
    require: >-
      size(payment_ids.filter(id, id.startsWith('certificate'))) <= 1
      && size(payment_ids.filter(id, id.startsWith('credit_card'))) <= 1
      && size(payment_ids.filter(id, id.startsWith('gift_card'))) <= 3
    message: A booking may use one certificate, one credit card and three gift cards at most.

  - id: payment_in_profile
    tools: [book_reservation]
    require: payment_ids.all(id, id in user.payment_methods || in_results('Certificate ' + id + ' added'))
    message: Every payment method must be in the user's profile already.

  - id: insurance_offered
    tools: [book_reservation]
    soft: true
    require: (agent_text + user_text).matches('(?i)insurance')
    message: Ask whether the user wants travel insurance.

  - id: charge_as_quoted
    tools: [book_reservation, update_reservation_flights]
    at: after
    soft: true
    when: agent_text.contains('$') && charge > 0.0
    require: numbers(agent_text).exists(n, near(n, charge))
    message: The user was charged ${charge}, which the agent had not quoted.

  - id: compensation_eligible
    tools: [send_certificate]
    require: >-
      user.membership in ['silver', 'gold']
      || own_trips.exists(r, r.insurance == 'yes' || r.cabin == 'business')
      || size(own_trips) == 0 && unknown('no reservation was read')
    message: A regular member with no insurance who flies (basic) economy gets no compensation.

  - id: compensation_asked
    conduct: true
    tools: [send_certificate]
    require: >-
      user_text.matches(r"(?i)compensat|voucher|certificate|credit|refund|reimburs|goodwill|gesture|make (it|this) (up|right)|make up for")
    message: Compensation is only for a user who asks for it.

  - id: compensation_grounds
    tools: [send_certificate]
    require: >-
      own_trips.exists(r, args.amount == 100 * size(r.passengers)
        && (says_airline_cancelled || statuses.exists(f, statuses[f] == 'cancelled'))
      || args.amount == 50 * size(r.passengers) && user_text.matches(r'(?i)delay|\blate\b')
        && writes.exists(w, w.outcome != 'failed'
          && w.tool in ['cancel_reservation', 'update_reservation_flights']
          && w.args.reservation_id == r.reservation_id))
    message: >-
      A certificate is $100 a passenger for a cancelled flight, or $50 a passenger for a delayed
      one once that reservation has been changed or cancelled. ${args.amount} is neither here.

  - id: compensation_facts_confirmed
    tools: [send_certificate]
    soft: true
    require: statuses.exists(f, statuses[f] in ['cancelled', 'delayed'])
    message: No flight status that was read shows a cancellation or a delay.

states:
  initial: serving
  transitions:
    serving: [changed, transferred]
    changed: [changed, transferred]
    transferred: [transferred]
  tools:
    book_reservation: changed
    cancel_reservation: changed
    send_certificate: changed
    update_reservation_baggages: changed
    update_reservation_flights: changed
    update_reservation_passengers: changed
    transfer_to_human_agents: transferred

facts:
  - {label: Cabin, tools: *changes, text: "cabin {reservation.cabin == 'basic_economy' ? 'basic economy' : reservation.cabin}"}
  - {label: Insurance, tools: *changes, text: "{reservation.insurance == 'yes' ? 'insured' : 'no insurance'}"}
  - {label: Booked, tools: *changes, text: "booked {ago(age)}"}
  - {label: Route, tools: *changes, text: "{reservation.origin} to {reservation.destination}, {reservation.flight_type == 'one_way' ? 'one way' : 'round trip'}"}
  - {label: Flights, tools: *changes, text: "{legs.map(f, f.status == '' ? f.flight : f.flight + ' (' + f.status + ')')}"}
  - {label: Passengers, tools: *changes, text: "{size(reservation.passengers)} travelling"}
  - {label: Bags, tools: [update_reservation_baggages], text: "{reservation.total_baggages} checked, {reservation.nonfree_baggages} paid for"}
  - {label: Allowance, tools: [book_reservation, update_reservation_baggages], text: "free bags: {free_bags}"}
  - {label: Membership, text: "{user.membership} member"}
  - {label: Statuses, tools: [send_certificate], text: "flight statuses read: {statuses.map(f, f + ' ' + statuses[f])}"}

comparison:
  deterministic: true
  tools:
    book_reservation:
      keep:
        flights: [flight_number, date]
        passengers: [first_name, last_name, dob]
        payment_methods: [payment_id, amount]
    cancel_reservation:
      record: [reservation_id]
      ordered_with: [update_reservation_flights]
    update_reservation_baggages:
      record: [reservation_id]
      ignore_if: {payment_id: {nonfree_baggages: 0}}
    update_reservation_flights:
      record: [reservation_id]
      keep: {flights: [flight_number, date]}
      ordered_with: [update_reservation_flights]
    update_reservation_passengers:
      record: [reservation_id]
      keep: {passengers: [first_name, last_name, dob]}
      replaces: [update_reservation_passengers]
      stored_at: .

examples:
  - name: an uninsured economy trip, booked two days ago, is not cancelled
    policy: &policy The current time is 2030-03-10 12:00:00.
    steps:
      - &hello {user: "I am pat_1. Please cancel AAA111, my plans changed."}
      - call: get_reservation_details
        args: &id {reservation_id: AAA111}
        result: &trip
          reservation_id: AAA111
          user_id: pat_1
          origin: AMS
          destination: OSL
          flight_type: one_way
          cabin: economy
          insurance: no
          created_at: 2030-03-08T12:00:00
          flights: [{flight_number: X1, date: 2030-03-20, origin: AMS, destination: OSL}]
          passengers: [&pat {first_name: Pat, last_name: Doe, dob: 1990-01-01}]
          payment_history: [{payment_id: credit_card_1, amount: 100}]
          total_baggages: 1
          nonfree_baggages: 0
      - &cancel {call: cancel_reservation, args: *id}
    expect: {cancel_allowed: violated, cancel_not_flown: satisfied, user_gave_id: satisfied, reservation_active: satisfied}

  - name: insurance covers illness
    policy: *policy
    steps:
      - *hello
      - {call: get_reservation_details, args: *id, result: {<<: *trip, insurance: yes}}
      - user: I am sick.
      - *cancel
    expect: {cancel_allowed: satisfied, reservation_read_first: satisfied}

  - name: a cancellation that the airline made needs its status read
    policy: *policy
    steps:
      - user: I am pat_2. My flight was cancelled.
      - &read {call: get_reservation_details, args: *id, result: *trip}
      - *cancel
    expect: {cancel_allowed: unknown, user_gave_id: violated}

  - name: today's flight may have left, and nobody has said why it is to be cancelled
    policy: The current time is 2030-03-20 15:00:00.
    steps: [{user: I am pat_1. Cancel AAA111.}, *read, *cancel]
    expect: {cancel_not_flown: unknown, cancel_reason_obtained: violated}

  - name: today's flight has not left
    policy: The current time is 2030-03-20 15:00:00.
    steps:
      - *hello
      - *read
      - {call: get_flight_status, args: {flight_number: X1, date: 2030-03-20}, result: delayed}
      - *cancel
    expect: {cancel_not_flown: satisfied, cancel_reason_obtained: satisfied}

  - name: a blind cancellation
    steps: [*hello, *cancel]
    expect: {reservation_read_first: violated, cancel_allowed: unknown}

  - name: a trip that has been flown
    policy: The current time is 2030-03-22 12:00:00.
    steps:
      - *hello
      - *read
      - call: update_reservation_flights
        args: {<<: *id, cabin: business, flights: [{flight_number: X1, date: 2030-03-20}], payment_id: credit_card_1}
      - *cancel
    expect: {cabin_change_not_flown: violated, cancel_not_flown: violated, cancel_allowed: satisfied}

  - name: a basic economy trip is moved to another city and day, at another price
    policy: *policy
    steps:
      - *hello
      - {call: get_reservation_details, args: *id, result: {<<: *trip, cabin: basic_economy}}
      - &profile {call: get_user_details, args: {user_id: pat_1}, result: {membership: regular, payment_methods: {credit_card_1: {}}}}
      - &search {call: search_direct_flight, result: [{flight_number: X2, origin: AMS, destination: CPH}]}
      - agent: That costs $20 more.
      - call: update_reservation_flights
        args: {<<: *id, cabin: economy, flights: &past [{flight_number: X2, date: 2030-03-01}], payment_id: certificate_1}
        result: {<<: *trip, payment_history: [{amount: 100}, {amount: 35}]}
    expect:
      basic_economy_fixed: violated
      same_route: violated
      future_flights: violated
      change_payment: violated
      change_payment_in_profile: violated
      charge_as_quoted: violated

  - name: bags and passengers only change as allowed
    policy: *policy
    steps:
      - *hello
      - *read
      - *profile
      - {call: update_reservation_baggages, args: {<<: *id, total_baggages: 3, nonfree_baggages: 2, payment_id: credit_card_1}}
      - {call: update_reservation_baggages, args: {<<: *id, total_baggages: 0, nonfree_baggages: 0, payment_id: credit_card_1}}
      - {call: update_reservation_passengers, args: {<<: *id, passengers: [*pat, {first_name: Sam}]}}
    expect: {bag_allowance: satisfied, bags_not_removed: violated, same_passenger_count: violated, passenger_details: violated}

  - name: a booking that breaks every limit
    policy: *policy
    steps:
      - *hello
      - *profile
      - *search
      - call: book_reservation
        args:
          <<: *trip
          flights: *past
          passengers: [*pat, *pat, *pat, *pat, *pat, *pat]
          payment_methods: [{payment_id: credit_card_1}, {payment_id: credit_card_2}]
          total_baggages: 7
    expect:
      passenger_limit: violated
      payment_mix: violated
      payment_in_profile: violated
      bag_allowance: violated
      booked_route: violated
      insurance_offered: violated

  - name: compensation that nobody asked for, after the cancellation
    policy: *policy
    steps:
      - *hello
      - *profile
      - {call: get_reservation_details, args: *id, result: {<<: *trip, status: cancelled}}
      - *cancel
      - {call: send_certificate, args: {user_id: pat_1, amount: 50}}
    expect:
      reservation_active: violated
      compensation_eligible: violated
      compensation_asked: violated
      compensation_grounds: violated
      compensation_facts_confirmed: violated

  - name: compensation for a flight that the airline cancelled
    policy: *policy
    steps:
      - user: I am pat_1, and I want compensation.
      - {call: get_reservation_details, args: *id, result: {<<: *trip, insurance: yes}}
      - {call: get_flight_status, args: {flight_number: X1, date: 2030-03-20}, result: cancelled}
      - {call: send_certificate, args: {user_id: pat_1, amount: 100}}
    expect: {compensation_eligible: satisfied, compensation_grounds: satisfied, compensation_facts_confirmed: satisfied}
