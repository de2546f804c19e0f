from beliefnet.cli.main import main

main()
