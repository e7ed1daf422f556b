format: 2
inputs:
  - {name: words, columns: [{name: words, encoder: {type: text, reverse: true}, learned: {tokens: [a, cat], longest: 3}}]}
targets:
  - name: labels
    columns: [{name: labels, encoder: {type: text, from: words, aligned: true}, learned: {tokens: [a, cat], longest: 3}}]
