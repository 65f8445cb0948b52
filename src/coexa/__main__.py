from coexa.cli.app import main

main()
