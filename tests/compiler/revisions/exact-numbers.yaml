name: exact-numbers
vars: {price: 19.90, large: 12345678901234567.89}
nodes:
  - {id: a, nodeSlug: set, config: {value: 0.50}}
