# Streams a catalog of any size from S3 to a shop's import API, and waits for the import to finish.
# The wait is a durable timer, so the engine may restart meanwhile; the upload is never repeated.
#
#   export AWS_ACCESS_KEY_ID=… AWS_SECRET_ACCESS_KEY=… MULLIGAN_SECRET_API_KEY=…
#   mulligan run examples/catalog-import.yaml --var catalog=s3://feeds/catalog.xml
name: catalog-import
vars:
  catalog: s3://feeds/catalog.xml
  shop: https://shop.example
  everySeconds: 30
nodes:
  - id: upload
    nodeSlug: http-request
    config:
      method: POST
      url: ${{ vars.shop }}/imports
      file: ${{ vars.catalog }}
      auth: &token {bearer: "${{ secrets.API_KEY }}"}
    timeoutSeconds: 3600
  - id: job
    nodeSlug: poll
    config:
      url: ${{ vars.shop }}/imports/${{ input.body.id }}
      auth: *token
      until: ${{ response.body.state != 'running' }}
      everySeconds: ${{ vars.everySeconds }}
  - id: imported
    nodeSlug: check
    config: {condition: "${{ input.body.state == 'done' }}"}
  - id: result
    nodeSlug: set
    config: {value: "${{ input.body }}"}
  - id: rejected
    nodeSlug: stop-and-error
    config: {code: IMPORT_REJECTED, message: "The shop rejected the catalog: ${{ input.body.message }}"}
edges:
  - {from: upload, to: job}
  - {from: job, to: imported}
  - {from: imported, port: match, to: result}
  - {from: imported, port: noMatch, to: rejected}
