from pullwright.cli.main import main

main()
