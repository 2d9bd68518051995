package com.example.shop.catalog;

import static org.junit.Assert.assertEquals;

import java.util.Optional;
import org.junit.Test;

public class CatalogTest {
    private final Catalog catalog = Catalog.bundled();

    @Test
    public void findsAProductBySku() {
        assertEquals(Optional.of("Stoneware cup"), catalog.bySku("CUP-02").map(Product::name));
        assertEquals(Optional.empty(), catalog.bySku("CUP-99"));
    }
}
