format: jb-book
root: chapters/index
parts:
  - chapters:
      - file: chapters/playground
      - file: chapters/tour
  - caption: The lecture
    chapters:
      - file: chapters/1-introduction
      - file: chapters/2a-markov-chain
      - file: chapters/2b-stationary-distribution
      - file: chapters/2c-least-squares
      - file: chapters/2d-bias-and-variance
      - file: chapters/2e-averages
      - file: chapters/3a-richardson-romberg
      - file: chapters/3b-poisson-equation
      - file: chapters/3c-generators
      - file: chapters/4-discussion
  - caption: Beyond the lecture
    chapters:
      - file: chapters/5-confidence-intervals
      - file: chapters/6-restarts
  - caption: SGD as people run it
    chapters:
      - file: chapters/8-batches-and-momentum
      - file: chapters/9-order-of-the-data
      - file: chapters/10-neural-network
      - file: chapters/11-forecasting
  - caption: A tool for regression
    chapters:
      - file: chapters/7-your-data
      - file: chapters/7b-how-fit-works
  - caption: Appendices
    chapters:
      - file: chapters/a-assumptions
      - file: chapters/b-proofs
      - file: chapters/c-baby-example
      - file: chapters/d-definitions
      - file: chapters/e-more-proofs
      - file: chapters/f-coverage
  - caption: Reference
    chapters:
      - file: chapters/glossary
      - file: chapters/notation
      - file: chapters/corrections
      - file: chapters/lecture-map
      - file: chapters/lecturers
      - file: chapters/api
      - file: chapters/references
