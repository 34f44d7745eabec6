mod placeholders;
