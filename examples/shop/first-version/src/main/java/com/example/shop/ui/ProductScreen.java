package com.example.shop.ui;

import com.example.shop.catalog.Product;

public final class ProductScreen {
    private ProductScreen() {}

    public static String render(Product product) {
        return product.name() + ", " + product.price();
    }
}
