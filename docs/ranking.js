// The order of search results. Among pages that match equally well, guides come before the reference.
var Scorer = {
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
  score: ([page, , , , score]) => score + (page.includes("/guides/") ? 2 : page.includes("/reference/") ? 1 : 0),
};
