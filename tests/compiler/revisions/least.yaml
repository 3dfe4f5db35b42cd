name: least
nodes:
  - {id: a, nodeSlug: set, config: {value: 1}}
