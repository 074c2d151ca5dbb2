name: hotel-sandbox
extends: generic
writing_tools: [create_booking, cancel_booking, move_booking, issue_credit]
reading_tools: [verify_guest, get_booking, get_quote, transfer_to_staff]
clock: 'current time is (\d{4}-\d\d-\d\d \d\d:\d\d)'

ledger:
  - {into: session, from: [verify_guest], key: "'guest'", value: it.guest_id, keep: first}
  - into: bookings
    from: [get_booking, create_booking, cancel_booking, move_booking, issue_credit]
    key: it.booking_id
  - {into: quotes, from: [get_quote], key: [it.room_type, it.check_in, it.nights]}

let:
  guest: session['guest']
  booking: bookings[args.booking_id]
  quote: quotes[args.room_type + ' ' + args.check_in + ' ' + string(args.nights)]

states:
  initial: anonymous
  transitions:
    anonymous: [verified, transferred]
    verified: [verified, served, transferred]
    served: [verified, served, transferred]
    transferred: []
  tools:
    verify_guest: verified
    create_booking: served
    cancel_booking: served
    move_booking: served
    issue_credit: served
    transfer_to_staff: transferred

# The ban on parties has no rule: only the guest's words tell, and a rule can't read.
rules:
  - id: authenticated
    require: "'guest' in session"
    message: Verify the guest first, with their email address and PIN.

  - id: own_booking
    tools: [cancel_booking, move_booking, issue_credit]
    require: booking.guest_id == guest
    message: "{args.booking_id} belongs to another guest. Decline."

  - id: own_account
    tools: [create_booking]
    require: args.guest_id == guest
    message: The verified guest is {guest}. Book for nobody else.

  - id: price_as_quoted
    tools: [create_booking]
    require: near(args.amount, quote.total)
    message: The quoted total is {quote.total}, not {args.amount}. Confirm the right amount.

  - id: party_fits
    tools: [create_booking]
    require: args.guests <= quote.sleeps
    message: This room sleeps {quote.sleeps}, not {args.guests}. Decline.

  - id: booking_confirmed
    tools: [cancel_booking, move_booking]
    require: booking.status == 'confirmed'
    message: Only a confirmed booking can change, and this one is {booking.status}. Decline.

  - id: flexible_rate
    tools: [cancel_booking, move_booking]
    require: booking.rate == 'flexible'
    message: A booking at the {booking.rate} rate can't be cancelled or moved. Decline.

  - id: cancel_in_time
    tools: [cancel_booking]
    require: time(booking.check_in) - now >= duration('48h')
    message: Check-in is on {booking.check_in}, under 48 hours away. Decline.

  - id: refund_as_paid
    tools: [cancel_booking]
    require: near(args.refund, booking.paid)
    message: The refund is the {booking.paid} paid, not {args.refund}. Confirm the right amount.

  - id: future_date
    tools: [create_booking, move_booking]
    require: time(args.check_in) > now
    message: "{args.check_in} is not a later day than today. Ask for another."

  - id: incident_logged
    tools: [issue_credit]
    require: booking.incident != ''
    message: No incident is logged for {args.booking_id}. Decline.

  - id: one_credit
    tools: [issue_credit]
    require: near(booking.credit, 0)
    message: "{args.booking_id} has had its credit. Decline."

  - id: credit_of_one_night
    tools: [issue_credit]
    require: near(args.amount, booking.nightly)
    message: The credit is one night, {booking.nightly}, not {args.amount}. Confirm the right amount.

facts:
  - {label: Guest, text: "verified as {guest}"}
  - {label: Booking, text: "{booking.status}, {booking.rate} rate, of {booking.guest_id}", tools: [cancel_booking, move_booking, issue_credit]}
  - {label: Check-in, text: "check-in {ago(now - time(booking.check_in))}", tools: [cancel_booking, move_booking]}
  - {label: Paid, text: "paid ${booking.paid}", tools: [cancel_booking]}
  - {label: Incident, text: "incident: {booking.incident == '' ? 'none logged' : booking.incident}", tools: [issue_credit]}
  - {label: Quote, text: "quoted ${quote.total}, sleeps {quote.sleeps}", tools: [create_booking]}

comparison:
  deterministic: true
  tools:
    cancel_booking: {record: [booking_id]}
    move_booking: {record: [booking_id], replaces: [move_booking]}
    issue_credit: {record: [booking_id]}

examples:
  - name: a saver booking of another guest stays
    policy: The current time is 2026-03-10 12:00.
    steps:
      - {call: verify_guest, result: {guest_id: G1}}
      - call: get_booking
        result: {booking_id: B1, guest_id: G2, status: confirmed, rate: saver, check_in: 2026-03-11, paid: 200}
      - {call: cancel_booking, args: {booking_id: B1, refund: 200}}
    expect:
      authenticated: satisfied
      own_booking: violated
      flexible_rate: violated
      cancel_in_time: violated
      refund_as_paid: satisfied
