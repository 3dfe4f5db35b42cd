name: crm-export
vars: {services: "http://127.0.0.1:8080"}
triggers:
  - {id: hourly, type: schedule, cron: "0 * * * *"}
nodes:
  - id: new-customers
    nodeSlug: http-request
    config: {url: "${{ vars.services }}/customers"}
  - id: push-to-crm
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.services }}/crm/contacts", body: "${{ input.body }}"}
edges:
  - {from: new-customers, to: push-to-crm}
