# Sends a supplier's Excel price list and XML stock feed to a shop, article by article.
# A price that the shop cannot use, such as #N/A, is parked, and the others go on.
#
#   mulligan run examples/price-list.yaml --var folder=inbox --var shop=https://shop.example
name: price-list
vars:
  folder: inbox
  shop: https://shop.example
nodes:
  - id: prices
    nodeSlug: read-excel
    config: {path: "${{ vars.folder }}/prices.xlsx", sheet: Prices}
  - id: each-price
    nodeSlug: for-each
    config: {items: "${{ input.rows }}", concurrency: 8}
  - id: send-price
    nodeSlug: http-request
    config:
      method: PUT
      url: ${{ vars.shop }}/prices/${{ item.SKU }}
      body: {price: "${{ item.Price | float }}", from: "${{ item['Valid from'] }}"}
    onError: break
  - id: stock
    nodeSlug: read-xml
    config: {path: "${{ vars.folder }}/stock.xml", record: articles/article, lists: [store]}
  - id: each-article
    nodeSlug: for-each
    config: {items: "${{ input.rows }}", concurrency: 8}
  - id: send-stock
    nodeSlug: http-request
    config:
      method: PUT
      url: ${{ vars.shop }}/stock/${{ item['@sku'] }}
      body: {count: "${{ item.store | map(attribute='count') | map('int') | sum }}"}
    onError: break
edges:
  - {from: prices, to: each-price}
  - {from: each-price, port: item, to: send-price}
  - {from: each-price, port: done, to: stock}
  - {from: stock, to: each-article}
  - {from: each-article, port: item, to: send-stock}
