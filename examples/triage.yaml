# Has a language model sort a support ticket. If it does not answer in time, or not in the right shape, a person decides.
#
#   export MULLIGAN_SECRET_API_KEY=…
#   mulligan run examples/triage.yaml --var model=… --input '{"id": 7, "text": "I was charged twice"}'
name: triage
label: ticket ${{ trigger.payload.id }}
vars:
  ai: http://127.0.0.1:8080/v1
  model: local
  helpdesk: https://helpdesk.example
nodes:
  - id: classify
    nodeSlug: ai-prompt
    config:
      baseUrl: ${{ vars.ai }}
      apiKey: ${{ secrets.API_KEY }}
      model: ${{ vars.model }}
      system: Say which team should handle the support ticket.
      prompt: ${{ input.text }}
      schema:
        type: object
        properties: {team: {enum: [billing, technical, unsure]}}
        required: [team]
        additionalProperties: false
    timeoutSeconds: 5
    retry: {maxAttempts: 1}
    onError: {directive: resume, output: {data: {team: unsure}}}
  - id: team
    nodeSlug: switch
    config:
      cases:
        billing: ${{ input.data.team == 'billing' }}
        technical: ${{ input.data.team == 'technical' }}
  - id: to-billing
    nodeSlug: http-request
    config: {method: PUT, url: &queue "${{ vars.helpdesk }}/tickets/${{ trigger.payload.id }}/queue", body: {name: billing}}
  - id: to-engineers
    nodeSlug: http-request
    config: {method: PUT, url: *queue, body: {name: engineering}}
  - id: to-a-person
    nodeSlug: http-request
    config: {method: PUT, url: *queue, body: {name: front-desk}}
edges:
  - {from: classify, to: team}
  - {from: team, port: billing, to: to-billing}
  - {from: team, port: technical, to: to-engineers}
  - {from: team, port: default, to: to-a-person}
