# Pages through a GraphQL API, and puts each product into a search index.
#
#   mulligan run examples/graphql-products.yaml --var shop=https://… --var search=https://…
name: graphql-products
vars:
  shop: https://shop.example
  search: https://search.example
nodes:
  - id: pages
    nodeSlug: paginate
    config:
      method: POST
      url: ${{ vars.shop }}/graphql
      body:
        query: |
          query ($first: Int!, $after: String) {
            products(first: $first, after: $after) { nodes { id title } pageInfo { hasNextPage endCursor } }
          }
        variables: {first: 100}
      cursor:
        body: variables.after
        value: >-
          ${{ response.body.data.products.pageInfo.endCursor
          if response.body.data.products.pageInfo.hasNextPage else none }}
    repeatable: true  # this POST only reads
  - id: products
    nodeSlug: for-each
    config: {items: "${{ input.body.data.products.nodes }}"}
  - id: put
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.search }}/products/${{ item.id }}", body: "${{ item }}"}
edges:
  - {from: pages, port: item, to: products}
  - {from: products, port: item, to: put}
