#!/bin/sh
exec pnpm exec prisma db seed -- "$@"
