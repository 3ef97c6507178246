scorer: {scans: 1, shape: {first: 4, second: 2}, schedule: {steps: 20, batch: 64}}
