name: telecom
extends: generic
aliases: [telecom-workflow, telecom_full, telecom_small]
writing_tools:
  - disable_roaming
  - enable_roaming
  - refuel_data
  - resume_line
  - send_payment_request
  - suspend_line
reading_tools:
  - done
  - get_bills_for_customer
  - get_customer_by_id
  - get_customer_by_name
  - get_customer_by_phone
  - get_data_usage
  - get_details_by_id
  - think
  - transfer_to_human_agents
  # The customer's own tools, which the agent operates in runs that have no user.
  - can_send_mms
  - check_apn_settings
  - check_app_permissions
  - check_app_status
  - check_data_restriction_status
  - check_installed_apps
  - check_network_mode_preference
  - check_network_status
  - check_payment_request
  - check_sim_status
  - check_status_bar
  - check_vpn_status
  - check_wifi_calling_status
  - check_wifi_status
  - connect_vpn
  - disconnect_vpn
  - grant_app_permission
  - make_payment
  - reboot_device
  - reseat_sim_card
  - reset_apn_settings
  - run_speed_test
  - set_apn_settings
  - set_network_mode_preference
  - toggle_airplane_mode
  - toggle_data
  - toggle_data_saver_mode
  - toggle_roaming
  - toggle_wifi
  - toggle_wifi_calling

clock: 'current time is (\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?)'

ledger:
  - {into: lines, from: [get_details_by_id], key: it.line_id}
  - {into: bills, from: [get_details_by_id, get_bills_for_customer], key: it.bill_id}

let:
  line: lines[args.line_id]

# The policy asks for a confirmation only of prices.
drop: [confirmed]

rules:
  - id: refuel_limit
    tools: [refuel_data]
    require: args.gb_amount <= 2
    message: At most 2 GB can be refuelled.

  - id: refuel_price_given
    tools: [refuel_data]
    soft: true
    when: last_user_step > 0
    require: agent_text.matches(r'(?i)\$|dollar|USD')
    message: Confirm the price before refuelling.

  - id: bill_overdue
    tools: [send_payment_request]
    require: bills[args.bill_id].status == 'Overdue'
    message: A payment request is only for an overdue bill, and this one is {bills[args.bill_id].status}.

  - id: contract_running
    tools: [resume_line]
    require: line.contract_end_date == null || time(line.contract_end_date) + duration('24h') > now
    message: The line's contract ended on {line.contract_end_date}, so it can't be resumed.

facts:
  - {label: Line, text: "line {line.phone_number}, {line.status}"}
  - {label: Contract, tools: [resume_line], text: "contract until {line.contract_end_date}"}
  - {label: Bill, tools: [send_payment_request], text: "bill of ${bills[args.bill_id].total_due}, {bills[args.bill_id].status}"}

comparison:
  deterministic: true
  tools:
    disable_roaming: {record: [line_id], replaces: [disable_roaming, enable_roaming]}
    enable_roaming: {record: [line_id], replaces: [disable_roaming, enable_roaming]}
    refuel_data: {record: [line_id]}
    resume_line: {record: [line_id], ordered_with: [suspend_line]}
    send_payment_request: {record: [bill_id]}
    suspend_line: {record: [line_id], ignore: [reason]}

examples:
  - name: a lapsed line, a paid bill and too much data
    policy: The current time is 2030-03-10 12:00:00.
    steps:
      - user: Please fix my phone.
      - {call: get_details_by_id, result: {line_id: L1, contract_end_date: 2030-01-31}}
      - {call: get_bills_for_customer, result: [{bill_id: B1, status: Paid}]}
      - {call: send_payment_request, args: {bill_id: B1}}
      - {call: resume_line, args: {line_id: L1}}
      - {call: refuel_data, args: {line_id: L1, gb_amount: 2.5}}
    expect: {bill_overdue: violated, contract_running: violated, refuel_limit: violated, refuel_price_given: violated}
