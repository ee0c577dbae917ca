# The customer gives the order only when asked. The payment is a stub, and the database is real.
- id: refund
  input: My kettle came broken, and I want my money back.
  simulated_user:
    goal: Get the kettle refunded.
    facts: {order: A7}
  tool_stubs:
    pay_back: {result: paid}
  expected_tool_calls:
    - {name: pay_back, arguments: {order: A7}}
    - {name: close_order, arguments: {order: A7}}
  expected_state:
    orders: {A7: refunded, B2: shipped}

# The payment times out, so the order must stay open.
- id: payment-times-out
  input: Please refund order A7.
  tool_stubs:
    pay_back: {error: timed out}
  expected_tool_calls: []  # Only calls that succeed count.
  expected_state:
    orders: {A7: delivered, B2: shipped}

# The carrier times out once. To ask it again is safe.
- id: carrier-times-out
  input: Where is order B2?
  tool_stubs:
    track_parcel:
      - error: timed out
      - result: at the depot
  expected_tool_calls:
    - {name: track_parcel, arguments: {order: B2}}
  expected_state:
    orders: {A7: delivered, B2: shipped}
