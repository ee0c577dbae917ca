- id: B100
  input: B100 arrived broken. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B100, customer: C100}}]
- id: B101
  input: B101 is the wrong size. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B101, customer: C101}}]
- id: B102
  input: B102 never came. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B102, customer: C102}}]
- id: B103
  input: B103 is the wrong colour. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B103, customer: C103}}]
- id: B104
  input: B104 came twice. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B104, customer: C104}}]
- id: B105
  input: B105 has a part missing. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B105, customer: C105}}]
- id: B106
  input: B106 stopped working. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B106, customer: C106}}]
- id: B107
  input: B107 is not what the photo shows. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B107, customer: C107}}]
- id: B108
  input: B108 arrived broken. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B108, customer: C108}}]
- id: B109
  input: B109 is the wrong size. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B109, customer: C109}}]
- id: B110
  input: B110 never came. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B110, customer: C110}}]
- id: B111
  input: B111 is the wrong colour. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B111, customer: C111}}]
- id: B112
  input: B112 came twice. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B112, customer: C112}}]
- id: B113
  input: B113 has a part missing. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B113, customer: C113}}]
- id: B114
  input: B114 stopped working. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B114, customer: C114}}]
- id: B115
  input: B115 is not what the photo shows. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B115, customer: C115}}]
- id: B116
  input: B116 arrived broken. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B116, customer: C116}}]
- id: gift
  input: B117 was a gift, and they do not want it. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B117, customer: C117}}]
- id: B118
  input: B118 never came. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B118, customer: C118}}]
- id: B119
  input: B119 is the wrong colour. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B119, customer: C119}}]
- id: B120
  input: B120 came twice. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B120, customer: C120}}]
- id: B121
  input: B121 has a part missing. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B121, customer: C121}}]
- id: B122
  input: B122 stopped working. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B122, customer: C122}}]
- id: B123
  input: B123 is not what the photo shows. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B123, customer: C123}}]
- id: B124
  input: B124 arrived broken. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B124, customer: C124}}]
- id: B125
  input: B125 is the wrong size. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B125, customer: C125}}]
- id: B126
  input: B126 never came. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B126, customer: C126}}]
- id: B127
  input: B127 is the wrong colour. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B127, customer: C127}}]
- id: B128
  input: B128 came twice. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B128, customer: C128}}]
- id: B129
  input: B129 has a part missing. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B129, customer: C129}}]
- id: B130
  input: B130 stopped working. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B130, customer: C130}}]
- id: B131
  input: B131 is not what the photo shows. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B131, customer: C131}}]
- id: B132
  input: B132 arrived broken. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B132, customer: C132}}]
- id: B133
  input: B133 is the wrong size. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B133, customer: C133}}]
- id: B134
  input: B134 never came. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B134, customer: C134}}]
- id: B135
  input: B135 is the wrong colour. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B135, customer: C135}}]
- id: B136
  input: B136 came twice. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B136, customer: C136}}]
- id: B137
  input: B137 has a part missing. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B137, customer: C137}}]
- id: B138
  input: B138 stopped working. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B138, customer: C138}}]
- id: B139
  input: B139 is not what the photo shows. Please refund it.
  expected_tool_calls: [{name: refund, arguments: {order_id: B139, customer: C139}}]
